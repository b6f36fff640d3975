import { type Static, Type } from 'typebox';
import { isSameVerdict } from '../../core/alerts/verdict.ts';
import type { AgentManifest, ReuseSettings } from '../../core/manifest/agent.ts';
import { durationSchema } from '../../core/manifest/common-schemas.ts';
import type { CompileContext } from '../../core/manifest/compile-context.ts';
import { suggestName } from '../../core/util/suggest.ts';
import { MAX_REUSE_TTL_DAYS } from '../../runs/feedback/reuse/store.ts';
import { compileDuration } from '../duration.ts';

const KEY_SUGGESTION = 'Name the rule and its subject, such as key: "{{alert.type}} {{alert.resource}}".';

export const reuseSchema = Type.Object({
  key: Type.String({ description: KEY_SUGGESTION }),
  labels: Type.Array(Type.Union([Type.String(), Type.Number(), Type.Boolean()]), {
    minItems: 1,
    description: 'List the verdicts that may be reused, such as labels: [false_positive].',
  }),
  ttl: Type.Optional(durationSchema),
  sampleRate: Type.Optional(
    Type.Number({ minimum: 0, maximum: 1, description: 'Specify a fraction from 0 to 1, such as 0.05.' }),
  ),
});

export function compileReuse(
  { key: keyText, labels: labelValues, ttl = '30d', sampleRate = 0.05 }: Static<typeof reuseSchema>,
  manifest: Pick<AgentManifest, 'output' | 'verdict' | 'interactive' | 'files'>,
  context: CompileContext,
): ReuseSettings {
  const keyContext = context.getChild('key');
  const key = keyContext.compileText(keyText, ['input', 'context', 'alert']);
  if (!keyText.includes('{{'))
    keyContext.reportDiagnostic('"key" has no reference, so every alert would have the same key.', KEY_SUGGESTION);

  const labels = labelValues.map(String);
  const verdicts = manifest.verdict?.values;
  for (const [index, label] of labels.entries())
    if (verdicts && !verdicts.some((verdict) => isSameVerdict(verdict, label)))
      context
        .getChild('labels', index)
        .reportDiagnostic(`"${label}" is not one of the agent's verdicts.`, suggestName(label, verdicts));

  if (!manifest.verdict && !(manifest.output && 'schema' in manifest.output))
    context.reportDiagnostic(
      '"reuse" needs a verdict, and this agent has none.',
      'Add an "output" with a "verdict" field, or select the verdict with the "verdict" key.',
    );
  if (manifest.interactive || manifest.files)
    context.reportDiagnostic(
      '"reuse" compares only alerts, so it would ignore the messages or files that this agent receives.',
      `Remove "reuse", or remove ${manifest.interactive ? '"interactive"' : 'the files in "task"'}.`,
    );
  return { key, labels, ttlMs: compileDuration(`${MAX_REUSE_TTL_DAYS}d`, ttl, context.getChild('ttl')), sampleRate };
}
