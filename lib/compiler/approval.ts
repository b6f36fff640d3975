import { type Static, Type } from 'typebox';
import { durationSchema } from '../core/manifest/common-schemas.ts';
import type { CompileContext } from '../core/manifest/compile-context.ts';
import type { ResourceRequirement } from '../core/manifest/requirements.ts';
import type { ApprovalPolicy } from '../core/manifest/tool.ts';
import { parseDuration } from '../core/util/duration.ts';
import { type ApprovalScope, checkApprovalRule, compileApprovalMessage } from './approval-expressions.ts';
import { compileDuration } from './duration.ts';
import { compileNotify, listTargetRequirements, notifySchema } from './notify.ts';

const DEFAULT_EXPIRY_MS = parseDuration('3d');

export const approvalSchema = Type.Union([
  Type.Literal('required'),
  Type.Literal('never'),
  Type.Object({
    unless: Type.Optional(Type.String()),
    message: Type.Optional(Type.String()),
    notify: Type.Optional(notifySchema),
    expiresIn: Type.Optional(durationSchema),
  }),
]);

export interface ApprovalCompileOptions extends ApprovalScope {
  retentionMs: number;
}

export function compileApproval(
  definition: Static<typeof approvalSchema> | undefined,
  { retentionMs, ...scope }: ApprovalCompileOptions,
  context: CompileContext,
): ApprovalPolicy {
  // An approval request must expire before its run's retention ends.
  let expiresInMs = DEFAULT_EXPIRY_MS < retentionMs ? DEFAULT_EXPIRY_MS : Math.floor(retentionMs / 2);
  if (definition === undefined) return { when: 'writes', notify: [], expiresInMs };
  if (typeof definition === 'string')
    return { when: definition === 'never' ? 'never' : 'always', notify: [], expiresInMs };

  const { unless, message, notify = [], expiresIn } = definition;
  if (unless !== undefined) checkApprovalRule(unless, scope, context.getChild('unless'));
  if (expiresIn !== undefined) expiresInMs = compileDuration('21d', expiresIn, context.getChild('expiresIn'));
  if (expiresInMs >= retentionMs) {
    context
      .getChild('expiresIn')
      .reportDiagnostic(
        `"expiresIn" (${expiresInMs} ms) is not less than "retention" (${retentionMs} ms), so the run would be deleted before the approval expires.`,
        'Set "expiresIn" to a duration shorter than "retention".',
      );
  }
  // If the definition expands to several tools, its approval settings apply only to the writes.
  const hasMultipleTools = scope.tools.length > 1 || scope.tools.some((tool) => tool.discovers);
  return {
    when: hasMultipleTools ? 'writes' : 'always',
    ...(unless !== undefined && { unless }),
    ...(message && { message: compileApprovalMessage(message, scope, context.getChild('message')) }),
    notify: compileNotify(notify, context.getChild('notify')),
    expiresInMs,
  };
}

export function listApprovalRequirements({ notify }: ApprovalPolicy): ResourceRequirement[] {
  return notify.flatMap(listTargetRequirements);
}
