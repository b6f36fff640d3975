import { createHmac } from 'node:crypto';
import { isEqualInConstantTime } from '../../../../core/util/hash.ts';
import { stringifyJson } from '../../../../core/util/json.ts';
import type { Run } from '../../../../runs/log/run.ts';

export type ButtonAction = 'approve' | 'deny';

/** Identifies the approval of a button. Slack returns it, as JSON text, with each click. */
export interface ButtonValue {
  agent: string;
  runId: string;
  targetId: string;
  approvalId: string;
  /**
   * Proves that `runId` issued the button for `targetId`. Slack's signature does not: the holder of one target's
   * signing secret could name another target's call, and a later run may have the same id.
   */
  signature: string;
}

type ButtonSubject = Pick<ButtonValue, 'targetId' | 'approvalId'>;

export function buildButtonValue(run: Run, action: ButtonAction, { targetId, approvalId }: ButtonSubject): string {
  const signature = computeButtonSignature(run, action, { targetId, approvalId });
  const value: ButtonValue = { agent: run.created.agent, runId: run.id, targetId, approvalId, signature };
  return stringifyJson(value);
}

export function isButtonSignatureValid(run: Run, action: ButtonAction, value: ButtonValue): boolean {
  return (
    value.agent === run.created.agent &&
    isEqualInConstantTime(value.signature, computeButtonSignature(run, action, value))
  );
}

/** Every member of the channel can read this signature, so it differs from that of the approval link. */
function computeButtonSignature(
  { created }: Run,
  action: ButtonAction,
  { targetId, approvalId }: ButtonSubject,
): string {
  return createHmac('sha256', created.linkKey)
    .update(stringifyJson(['slack', targetId, approvalId, action]))
    .digest('base64url');
}
