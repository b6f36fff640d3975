import { createHmac } from 'node:crypto';
import { isEqualInConstantTime } from '../core/util/hash.ts';
import type { Run } from './log/run.ts';

/** Returns a signed URL that authorizes its holder to decide the call `callId`, until the approval expires. */
export function buildApprovalLink(apiUrl: string, run: Run, callId: string): string {
  return `${apiUrl}/approve/${run.id}/${encodeURIComponent(callId)}/${computeSignature(run, callId)}`;
}

export function isApprovalSignatureValid(run: Run, callId: string, signature: string): boolean {
  return isEqualInConstantTime(signature, computeSignature(run, callId));
}

function computeSignature({ created }: Run, callId: string): string {
  return createHmac('sha256', created.linkKey).update(callId).digest('hex');
}
