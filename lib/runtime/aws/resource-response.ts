import type { CloudFormationCustomResourceEvent } from 'aws-lambda';
import { stringifyJson } from '../../core/util/json.ts';
import { truncateText } from '../../core/util/text.ts';

/** CloudFormation limits the response to 4,096 bytes. */
const MAX_REASON_LENGTH = 1000;
const RESPONSE_TIMEOUT_MS = 10_000;

/** Reports the outcome of a custom resource's request. If this throws, Lambda retries the asynchronous invocation. */
export async function sendResourceResponse(
  { ResponseURL, StackId, RequestId, LogicalResourceId }: CloudFormationCustomResourceEvent,
  PhysicalResourceId: string,
  error?: Error,
): Promise<void> {
  const outcome = error
    ? { Status: 'FAILED', Reason: truncateText(`${error.name}: ${error.message}`, MAX_REASON_LENGTH) }
    : { Status: 'SUCCESS' };
  const response = await fetch(ResponseURL, {
    method: 'PUT',
    // A pooled connection would go stale while Lambda is frozen.
    headers: { connection: 'close' },
    // The URL is signed for no content type, and a string body would add one.
    body: Buffer.from(stringifyJson({ ...outcome, StackId, RequestId, LogicalResourceId, PhysicalResourceId })),
    signal: AbortSignal.timeout(RESPONSE_TIMEOUT_MS),
  });
  await response.body?.cancel();
  if (!response.ok) throw new Error(`CloudFormation's response URL returned HTTP ${response.status}.`);
}
