import type { WebClient } from '@slack/web-api';
import type { SlackTarget } from '../../../../core/manifest/tool.ts';
import { Masker } from '../../../../core/masking/masker.ts';
import type { SlackMessageRef } from '../../../../runs/log/records.ts';
import type { Services } from '../../../services.ts';
import { NotificationRejectedError, sendWithRetries } from '../retry.ts';
import type { SlackMessageContent } from './message.ts';

/** Slack reports these with `ok: false`, and a retry may succeed. */
const TRANSIENT_ERRORS = [
  'fatal_error',
  'internal_error',
  'rate_limited',
  'ratelimited',
  'request_timeout',
  'service_unavailable',
];
const ERROR_SUGGESTIONS: Record<string, string> = {
  not_in_channel: 'Invite the app to the channel.',
  channel_not_found: 'Check "channel", and invite the app to it.',
  invalid_auth: 'Set the "token" secret to the app\'s Bot User OAuth Token.',
  missing_scope: 'Give the app the scope chat:write.',
};
/** These options disable the parsing of mentions and links in a message's `text`. */
const PLAIN_TEXT_OPTIONS = { parse: 'none', link_names: false } as const;

type MessageAddress = Pick<SlackMessageRef, 'channel' | 'ts'>;

export async function postMessage(
  services: Services,
  target: SlackTarget,
  content: SlackMessageContent,
): Promise<MessageAddress> {
  const { channel = target.channel, ts } = await callSlack(services, target, ({ chat }) =>
    chat.postMessage({
      channel: target.channel,
      ...content,
      ...PLAIN_TEXT_OPTIONS,
      mrkdwn: false,
      unfurl_links: false,
      unfurl_media: false,
    }),
  );
  if (!ts) throw new Error('The response to chat.postMessage has no "ts".');
  return { channel, ts };
}

export async function updateMessage(
  services: Services,
  target: SlackTarget,
  { channel, ts }: MessageAddress,
  content: SlackMessageContent,
): Promise<void> {
  await callSlack(services, target, ({ chat }) => chat.update({ channel, ts, ...content, ...PLAIN_TEXT_OPTIONS }));
}

async function callSlack<T>(
  { getSecret, lookup }: Services,
  { token: tokenRef, baseUrl, allowPrivate }: SlackTarget,
  callMethod: (client: WebClient) => Promise<T>,
): Promise<T> {
  const [sdk, { createGuardedFetch }] = await Promise.all([
    import('./sdk.ts'),
    import('../../../../tools/network/fetch.ts'),
  ]);
  const guardedFetch = createGuardedFetch({ allowPrivate, lookup });
  return sendWithRetries(async (signal) => {
    const token = await getSecret(tokenRef.secret);
    const client = new sdk.WebClient(token, {
      slackApiUrl: baseUrl,
      fetch: (url, init) => guardedFetch(url, { ...init, signal }),
      // The SDK's own retries last up to 30 minutes.
      retryConfig: { retries: 0 },
      rejectRateLimitedCalls: true,
      logLevel: sdk.LogLevel.ERROR,
    });
    try {
      return await callMethod(client);
    } catch (error) {
      if (error instanceof sdk.WebAPIRateLimitedError) {
        const message = `Slack is rate limiting the app, and requests a delay of ${error.retryAfter} s.`;
        throw new NotificationRejectedError(message, 'ratelimited', error.retryAfter * 1000);
      }
      const reason = error instanceof sdk.WebAPIPlatformError ? error.data.error : '';
      // For a response that is not JSON, such as a proxy's error page, `reason` is the whole body.
      if (/^\w+$/.test(reason) && !TRANSIENT_ERRORS.includes(reason))
        throw new NotificationRejectedError(
          `Slack returned ${reason}. ${ERROR_SUGGESTIONS[reason] ?? ''}`.trim(),
          reason,
        );
      const masker = new Masker();
      masker.addSecret(token);
      throw new Error(`The request to Slack failed: ${masker.maskValues((error as Error).message).slice(0, 300)}`);
    }
  });
}
