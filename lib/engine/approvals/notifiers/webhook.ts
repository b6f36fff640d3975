import type { JsonTarget } from '../../../core/manifest/tool.ts';
import { Masker } from '../../../core/masking/masker.ts';
import { stringifyJson } from '../../../core/util/json.ts';
import type { Services } from '../../services.ts';
import { sendWithRetries } from './retry.ts';

/** Posts `body` as JSON. The URL may be a credential, so errors do not contain it. */
export async function postToWebhook(
  { getSecret, lookup }: Pick<Services, 'getSecret' | 'lookup'>,
  { webhook, allowPrivate }: Extract<JsonTarget, { webhook: unknown }>,
  body: object,
): Promise<void> {
  const { createGuardedFetch } = await import('../../../tools/network/fetch.ts');
  const masker = new Masker();
  await sendWithRetries(async (signal) => {
    const url = typeof webhook === 'string' ? webhook : await getSecret(webhook.secret);
    masker.addSecret(url);
    const response = await createGuardedFetch({ allowPrivate, lookup })(url, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: stringifyJson(body),
      signal,
    });
    await response.body?.cancel();
    if (!response.ok) throw new Error(`The webhook returned HTTP status ${response.status}.`);
  }).catch((error: Error) => {
    throw new Error(masker.maskValues(error.message));
  });
}
