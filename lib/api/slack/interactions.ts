import { setTimeout as sleep } from 'node:timers/promises';
import type { Context } from 'hono';
import { findSlackTarget } from '../../engine/approvals/notifiers/slack/targets.ts';
import { TIMESTAMP_TOLERANCE_MINUTES, verifySignedRequest } from '../../triggers/webhook-verification.ts';
import { HttpError } from '../http-error.ts';
import type { ApiOptions } from '../options.ts';
import { readBytes } from '../request.ts';
import { applyClick } from './apply-click.ts';
import { parseButtonClick } from './click.ts';

/** Slack shows the user an error after 3 s. The remainder is for a cold start and the network. */
const RESPONSE_DEADLINE_MS = 1500;
const MAX_BODY_BYTES = 1024 * 1024;

/** Handles a click on a Slack message. Work that exceeds `RESPONSE_DEADLINE_MS` continues after the response. */
export async function handleSlackInteraction(options: ApiOptions, honoContext: Context): Promise<Response> {
  const body = await readBytes(honoContext, MAX_BODY_BYTES, 'Slack sends no interaction of that size.');
  const processing = processInteraction(options, honoContext.req.raw.headers, body);
  const isFinished = await Promise.race([
    processing.then(() => true),
    sleep(RESPONSE_DEADLINE_MS, false, { ref: false }),
  ]);
  if (!isFinished) {
    const remainingWork = processing.catch((error: Error) =>
      options.services.log('slack click failed', { error: error.message }, 'warn'),
    );
    options.runAfterResponse?.(remainingWork);
  }
  return new Response(null, { status: 200 });
}

async function processInteraction(options: ApiOptions, headers: Headers, body: Buffer): Promise<void> {
  const { services, getCatalog, readSecret: getSecret } = options;
  // Until the signature is verified, the click only selects a secret.
  const click = parseButtonClick(body);
  const manifest = click && getCatalog().get(click.button.agent)?.manifest;
  const target = manifest && findSlackTarget(manifest, click.button.targetId);
  const verification =
    target &&
    (await verifySignedRequest({ getSecret, now: services.now }, target.signingSecret.secret, 'slack', {
      headers,
      body,
    }));
  if (verification === 'expired')
    throw new HttpError(
      401,
      `X-Slack-Request-Timestamp differs from the current time by more than ${TIMESTAMP_TOLERANCE_MINUTES} minutes.`,
    );
  if (!click || !target || verification !== 'verified')
    throw new HttpError(401, 'The request is not a click with a valid signature of a deployed Slack target.');
  await applyClick(options, target, click);
}
