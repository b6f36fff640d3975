import Type, { type Static } from 'typebox';
import { durationSchema } from '../../core/manifest/common-schemas.ts';
import type { CompileContext } from '../../core/manifest/compile-context.ts';
import type { LongTermMemory } from '../../core/manifest/memory.ts';
import type { TextTemplate } from '../../core/manifest/template.ts';
import { type JsonObject, parseJson, stringifyJson } from '../../core/util/json.ts';
import { compileEmbeddings, embeddingsSchema, type ProjectDefaults } from '../../models/embeddings/define.ts';
import { MEMORY_TOOL_NAME } from './memory.ts';

export { embeddingsSchema };

const settingsSchema = Type.Object({
  embeddings: Type.Optional(embeddingsSchema),
  scope: Type.Optional(Type.String({ description: 'Specify a reference in quotes, such as "{{context.userId}}".' })),
  acrossCallers: Type.Optional(Type.Boolean()),
  retention: Type.Optional(durationSchema),
});

export const longTermSchema = Type.Union([Type.Boolean(), settingsSchema]);

type LongTermSettings = Static<typeof settingsSchema>;

export function compileLongTermMemory(
  definition: true | LongTermSettings,
  context: CompileContext,
  defaults: ProjectDefaults,
): { longTerm: LongTermMemory; tools: JsonObject } {
  const settings = definition === true ? {} : definition;
  const embeddings = compileEmbeddings(settings.embeddings, context.getChild('embeddings'), defaults);
  const memoryConfig: LongTermMemory = {
    embeddings,
    scope: compileScope(settings, context.getChild('scope')),
    acrossCallers: settings.acrossCallers,
    retentionMs:
      settings.retention === undefined ? undefined : context.getChild('retention').parseDuration(settings.retention),
    needs: embeddings?.model.needs ?? [],
  };
  return {
    longTerm: memoryConfig,
    tools: { [MEMORY_TOOL_NAME]: { type: MEMORY_TOOL_NAME, config: parseJson(stringifyJson(memoryConfig)) } },
  };
}

function compileScope(
  { scope, acrossCallers: isSharedAcrossCallers }: LongTermSettings,
  context: CompileContext,
): TextTemplate | undefined {
  if (scope === undefined) return undefined;
  const template = context.compileText(scope);
  const references = template.filter((part) => typeof part !== 'string');
  if (references.length === 0 && !scope.includes('{{')) {
    context.reportDiagnostic(
      '"scope" contains no template reference, so it is constant and does not partition memories.',
      'Specify a reference, such as "{{context.userId}}", or remove it.',
    );
  }
  if (isSharedAcrossCallers && references.some(({ expression }) => /(?<![\w.])input\b/.test(expression))) {
    context.reportDiagnostic(
      'With acrossCallers, a "scope" that references "input" would let the author of the input read the memories of any scope.',
      'Use a context reference, such as "{{context.userId}}", or remove acrossCallers.',
    );
  }
  return template;
}
