import type { AgentManifest } from '../core/manifest/agent.ts';
import type { CompileContext } from '../core/manifest/compile-context.ts';
import { MissingValueError, renderText } from '../core/templates/render.ts';
import { toTemplateScope } from '../runs/log/run.ts';

/**
 * Reports each schedule whose input is missing a value that the prompt references. The input is known at compile
 * time, and the first run may be unattended. `context` is the context of `triggers`.
 */
export function checkSchedules(
  { triggers = [], system, task }: Pick<AgentManifest, 'triggers' | 'system' | 'task'>,
  context: CompileContext,
): void {
  for (const [index, trigger] of triggers.entries()) {
    if (trigger.type !== 'schedule') continue;
    const input = trigger.input ?? { time: '2000-01-01T00:00:00Z' };
    try {
      renderText([...system, ...task], { ...toTemplateScope({ input, context: { deliveryId: 'id' } }), alert: null });
    } catch (error) {
      if (!(error instanceof MissingValueError)) throw error;
      context
        .getChild(index)
        .reportDiagnostic(
          `Every run of this schedule would fail, since ${error.reason}.`,
          'Add the referenced values to the "input" of the schedule, or add a default to the reference with ??.',
        );
    }
  }
}
