import { toSingleLine } from '../../core/approvals/describe.ts';
import type { Reference, TemplateScope, TextTemplate } from '../../core/manifest/template.ts';
import type { Tool } from '../../core/manifest/tool.ts';
import { REDACTED } from '../../core/masking/masks.ts';
import { buildMaskedView } from '../../core/masking/view.ts';
import { mapChildren } from '../../core/masking/walk.ts';
import { findValue } from '../../core/templates/render.ts';
import { type Json, type JsonObject, toText } from '../../core/util/json.ts';
import { truncateText } from '../../core/util/text.ts';
import type { ApprovalDetails, ApprovalRequest } from '../../runs/log/records.ts';
import type { Run } from '../../runs/log/run.ts';
import type { RunStore } from '../../runs/log/store.ts';
import { getMasker, getUnmaskedRun } from '../../runs/masking/views.ts';
import { requestPreviewers } from '../../tools/request-preview.ts';
import { readEarlierVerdict } from './earlier-verdicts.ts';
import { mayReadContext, renderSentReferences } from './masked-rendering.ts';
import { isInternalTool, isReference } from './outbound.ts';
import { bindOutboundReferences } from './outbound-references.ts';

/** Applies to each value in a message, so that a long one cannot push the author's text out of view. */
const MAX_MESSAGE_VALUE_CHARS = 300;
const MISSING_VALUE_TEXT = '(no value)';

interface CallValues {
  args: JsonObject;
  scope: TemplateScope;
}

interface ApprovalDetailsRequest {
  tool: Tool;
  /** Set for a workflow step. */
  stepKey?: string;
  /** Its `args` and `scope` are unmasked. */
  approval: ApprovalRequest;
  scope: TemplateScope;
  /** Undefined if the run's request has no masked value. */
  maskedArgs?: JsonObject;
  maskedScope: TemplateScope;
}

/** Builds what an approver sees besides the arguments. It is masked, and no value in the run can make it throw. */
export async function buildApprovalDetails(
  runs: RunStore,
  run: Run,
  { tool, stepKey, approval: { args }, scope, maskedArgs = args, maskedScope }: ApprovalDetailsRequest,
): Promise<ApprovalDetails> {
  const unmaskedRun = getUnmaskedRun(run);
  const unmasked = { args, scope };
  // Fields are masked by name first, because a URL or a message has their values without their names.
  const masked = { args: getMasker(run).maskArguments(maskedArgs) as JsonObject, scope: maskedScope };
  return {
    references: renderReferences(tool, scope, maskedScope),
    request: await previewRequest(unmaskedRun, tool, unmasked, masked),
    message: tool.approval.message && renderMessage(tool.approval.message, unmasked, masked),
    ...(await readEarlierVerdict(runs, run, stepKey)),
  };
}

/** A slice or a function of a mask is not the value that is sent, except to an internal tool, which receives masks. */
function renderReferences(tool: Tool, scope: TemplateScope, maskedScope: TemplateScope): JsonObject | undefined {
  const maskedReferences = renderSentReferences(tool, maskedScope);
  if (!maskedReferences || isInternalTool(tool)) return maskedReferences;
  return buildMaskedView(renderSentReferences(tool, scope) as JsonObject, maskedReferences) as JsonObject;
}

function renderMessage(template: TextTemplate, unmasked: CallValues, masked: CallValues): string {
  const renderReference = (reference: Reference): string => {
    const [value, maskedValue] = [unmasked, masked].map(({ args, scope }) => findValue(reference, { ...scope, args }));
    if (value === undefined) return MISSING_VALUE_TEXT;
    return truncateText(toSingleLine(toText(buildMaskedView(value, maskedValue))), MAX_MESSAGE_VALUE_CHARS);
  };
  return template.map((part) => (typeof part === 'string' ? part : renderReference(part))).join('');
}

/** The request is built from both views, so that each displayed part is either exact or a mask. */
async function previewRequest(
  run: Run,
  tool: Tool,
  unmasked: CallValues,
  masked: CallValues,
): Promise<JsonObject | undefined> {
  const buildPreview = requestPreviewers[tool.runner];
  if (!buildPreview) return undefined;
  const config = bindOutboundReferences(tool.config, { run, tool, scope: unmasked.scope });
  const maskedConfig = bindMaskedReferences(config as Json, masked.scope);
  try {
    const request = await buildPreview(config as never, unmasked.args, unmasked.scope);
    return buildMaskedView(request, await buildPreview(maskedConfig as never, masked.args, masked.scope)) as JsonObject;
  } catch {
    // Either the runner will report the same error and send nothing, or a mask is invalid at its position.
    return undefined;
  }
}

/** A value from `context` becomes a mask, because it may be a credential. */
function bindMaskedReferences(node: Json, maskedScope: TemplateScope): Json {
  if (typeof node !== 'object' || node === null) return node;
  if (!isReference(node)) return mapChildren(node, (child) => bindMaskedReferences(child, maskedScope));
  const value = mayReadContext(node) ? undefined : findValue({ ...node, value: undefined }, maskedScope);
  return { ...node, value: value === undefined ? REDACTED : value };
}
