import type { AgentManifest } from '../../core/manifest/agent.ts';
import type { CompileContext } from '../../core/manifest/compile-context.ts';
import { canRequireApproval } from '../../core/manifest/tool.ts';

/**
 * An Express execution is limited to 5 minutes. The 30 s margin lets the last write and the Format state record their
 * results.
 */
const MAX_TIMEOUT_MS = 4.5 * 60_000;
export const DEFAULT_EXPRESS_TIMEOUT = '3m';

/** Reports the settings that an Express workflow cannot support: waiting for a user, and long timeouts. */
export function checkExpress(
  { tools, interactive, limits }: Pick<AgentManifest, 'tools' | 'interactive' | 'limits'>,
  context: CompileContext,
): void {
  const reportUnsupportedFeature = (limitation: string, suggestion: string): void =>
    context.reportDiagnostic(`An express agent ${limitation}.`, `${suggestion}, or remove "mode: express".`);
  if (interactive) reportUnsupportedFeature('cannot wait for a reply', 'Remove "interactive"');
  for (const { name } of tools.filter(canRequireApproval))
    reportUnsupportedFeature(`cannot wait for approval, as ${name} may`, 'Set "approval: never" on that tool');
  // The run's deadline does not abort a write, so a write can start just before it and use its full timeout.
  const longestWriteMs = Math.max(0, ...tools.filter(({ effect }) => effect === 'write').map((tool) => tool.timeoutMs));
  if (limits.timeoutMs + longestWriteMs > MAX_TIMEOUT_MS) {
    reportUnsupportedFeature(
      'allows at most 4m 30s for the sum of "limits.timeout" and its longest write timeout',
      'Reduce those timeouts',
    );
  }
}
