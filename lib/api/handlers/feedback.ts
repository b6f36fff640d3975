import { isSameVerdict } from '../../core/alerts/verdict.ts';
import { stringifyJson } from '../../core/util/json.ts';
import { labelRun } from '../../engine/lifecycle/label-run.ts';
import { listValidLabels } from '../../runs/feedback/valid-labels.ts';
import type { Run } from '../../runs/log/run.ts';
import { findVerdict } from '../../runs/projections/verdict.ts';
import { canReadRun, canReviewRuns, getAccessibleRun } from '../access.ts';
import { feedbackBody } from '../contract/schemas.ts';
import { HttpError } from '../http-error.ts';
import { createJsonResponse } from '../json-response.ts';
import type { RequestContext } from '../options.ts';
import { readBody } from '../request.ts';
import { readRunOwner } from '../tenancy.ts';
import { buildVisibleResult, omitRunContent } from '../views.ts';

export async function sendFeedback(requestContext: RequestContext): Promise<Response> {
  const { honoContext, identity, services } = requestContext;
  const { label, comment } = await readBody(honoContext, feedbackBody);
  const runSnapshot = await getAccessibleRun(requestContext, canReviewRuns);
  const { tenantKey } = await readRunOwner(requestContext, runSnapshot);
  const run = await labelRun(services, runSnapshot, tenantKey, {
    label: normalizeLabel(requestContext, runSnapshot, label.trim()),
    by: identity.name,
    comment: comment?.trim() || undefined,
  });
  const result = await buildVisibleResult(requestContext, run);
  return createJsonResponse(canReadRun(identity, run) ? result : omitRunContent(result));
}

/** Returns `label` in the case of the matching verdict, so that the two compare as equal. */
function normalizeLabel({ getCatalog }: RequestContext, run: Run, label: string): string {
  const validLabels = listValidLabels(run, getCatalog().get(run.created.agent)?.manifest);
  const knownLabels = validLabels ?? [findVerdict(run) ?? label];
  if (knownLabels.includes(label)) return label;
  const matchingLabel = knownLabels.find((knownLabel) => isSameVerdict(knownLabel, label));
  if (validLabels && !matchingLabel)
    throw new HttpError(
      400,
      `${stringifyJson(label)} is not a valid label for run ${run.id}. Use one of: ${validLabels.join(', ')}.`,
    );
  return matchingLabel ?? label;
}
