import { Type } from 'typebox';
import { durationSchema } from '../../core/manifest/common-schemas.ts';
import type { ToolType } from '../tool-type.ts';
import type { SandboxLimits } from './sandbox.ts';

const schema = Type.Object({
  cpuTime: Type.Optional(durationSchema),
  memory: Type.Optional(Type.Integer({ minimum: 32, maximum: 512 })),
});

/** The default is short, because the code blocks the process while it runs. */
const DEFAULT_CPU_MS = 2000;

export const runCodeType: ToolType<typeof schema> = {
  schema,
  compile({ cpuTime, memory: memoryMb = 256 }, context) {
    const cpuMs =
      cpuTime === undefined
        ? Math.min(DEFAULT_CPU_MS, context.timeoutMs)
        : context.getChild('cpuTime').parseDuration(cpuTime);
    if (cpuMs > context.timeoutMs) {
      context
        .getChild('cpuTime')
        .reportDiagnostic(
          `cpuTime (${cpuMs} ms) exceeds timeout (${context.timeoutMs} ms).`,
          'Decrease cpuTime, or increase timeout.',
        );
    }
    return [
      {
        name: context.name,
        description:
          'Runs JavaScript (no network, files or imports) and gives its last expression. Globals: input, console.log, ' +
          'readResult("c1") (an earlier result, JSON, JSON Lines and CSV parsed), saveFile("chart.svg", text).',
        parameters: { type: 'object', properties: { code: { type: 'string' } }, required: ['code'] },
        runner: 'run_code',
        config: { cpuMs, memoryMb } satisfies SandboxLimits,
        effect: 'read',
        needs: [],
      },
    ];
  },
};
