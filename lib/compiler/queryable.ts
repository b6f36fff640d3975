import type { CompileContext } from '../core/manifest/compile-context.ts';
import { addQueryParameter, QUERY_ARGUMENT } from '../core/manifest/result-query.ts';
import type { Tool, ToolEffect } from '../core/manifest/tool.ts';
import type { ToolType } from '../tools/tool-type.ts';

/** Reports a `queryable: true` that would have no effect. `effect` is the definition's override, if it has one. */
export function checkQueryable(
  type: ToolType,
  drafts: Pick<Tool, 'effect' | 'parameters' | 'discovers'>[],
  effect: ToolEffect | undefined,
  context: CompileContext,
): void {
  const readDrafts = drafts.filter((draft) => draft.discovers || (effect ?? draft.effect) === 'read');
  if (type.hasSmallResults) {
    context.reportDiagnostic('The results of this tool type are too small to need a query.', 'Remove "queryable".');
  } else if (drafts.length > 0 && readDrafts.length === 0) {
    context.reportDiagnostic(
      '"queryable" applies only to reads, and this tool is a write.',
      'Remove it, or add "effect: read" if the tool changes nothing.',
    );
  } else if (readDrafts.some(({ parameters }) => !addQueryParameter(parameters))) {
    context.reportDiagnostic(
      `"queryable" adds the parameter "${QUERY_ARGUMENT}", which this tool already has.`,
      'Rename the parameter, or remove "queryable".',
    );
  }
}
