import { createHmac } from 'node:crypto';
import type { HeaderVerification, SignatureScheme, WebhookTrigger } from '../core/manifest/trigger.ts';
import { getChildValue } from '../core/util/child-value.ts';
import { isEqualInConstantTime } from '../core/util/hash.ts';
import type { Json } from '../core/util/json.ts';
import { MINUTE_MS } from '../core/util/time.ts';
import type { Services } from '../engine/services.ts';

export const TIMESTAMP_TOLERANCE_MINUTES = 5;

export interface SignedRequest {
  headers: Headers;
  /** The raw request bytes, which the signature covers. */
  body: Uint8Array;
}

/** `expired` means that the signature is correct, and its timestamp is outside the tolerance. */
export type VerificationResult = 'verified' | 'unverified' | 'expired';

/** A vendor's format for an HMAC-SHA256 signature of a timestamp and a body. */
interface SchemeFormat {
  /** `timestamp` is in epoch seconds. There are several `signatures` while the sender rotates its key. */
  readHeaders(headers: Headers): { timestamp: string | null | undefined; signatures: string[] };
  /** Returns the signed text that precedes the body. */
  buildPrefix(timestamp: string, headers: Headers): string;
  decodeKey?(secret: string): Buffer;
  encoding: 'hex' | 'base64';
  /** Returns the id that every retry of a message has. The signature covers it. */
  readMessageId(headers: Headers, payload: Json): Json | undefined;
}

const SCHEME_FORMATS: Record<SignatureScheme, SchemeFormat> = {
  slack: {
    readHeaders: (headers) => ({
      timestamp: headers.get('x-slack-request-timestamp'),
      signatures: listPrefixedValues(headers.get('x-slack-signature'), ',', 'v0='),
    }),
    buildPrefix: (timestamp) => `v0:${timestamp}:`,
    encoding: 'hex',
    readMessageId: (_headers, payload) => getChildValue(payload, 'event_id') ?? getChildValue(payload, 'trigger_id'),
  },
  // Stripe's secret also starts with `whsec_`, but the whole text is the key.
  stripe: {
    readHeaders: (headers) => ({
      timestamp: listPrefixedValues(headers.get('stripe-signature'), ',', 't=')[0],
      signatures: listPrefixedValues(headers.get('stripe-signature'), ',', 'v1='),
    }),
    buildPrefix: (timestamp) => `${timestamp}.`,
    encoding: 'hex',
    readMessageId: (_headers, payload) => getChildValue(payload, 'id'),
  },
  'standard-webhooks': {
    readHeaders: (headers) => ({
      timestamp: headers.get('webhook-timestamp'),
      signatures: headers.get('webhook-id') ? listPrefixedValues(headers.get('webhook-signature'), ' ', 'v1,') : [],
    }),
    buildPrefix: (timestamp, headers) => `${headers.get('webhook-id')}.${timestamp}.`,
    decodeKey: (secret) => Buffer.from(secret.replace(/^whsec_/, ''), 'base64'),
    encoding: 'base64',
    readMessageId: (headers) => headers.get('webhook-id'),
  },
};

type VerificationServices = Pick<Services, 'getSecret' | 'now'>;

export async function verifyRequest(
  services: VerificationServices,
  { verify: verification }: WebhookTrigger,
  request: SignedRequest,
): Promise<VerificationResult> {
  if ('scheme' in verification) return verifySignedRequest(services, verification.secret, verification.scheme, request);
  return (await isHeaderVerified(services, verification, request)) ? 'verified' : 'unverified';
}

/** Returns the sender's id for a verified request, if its scheme defines one. */
export function readMessageId(
  { verify: verification }: WebhookTrigger,
  headers: Headers,
  payload: Json,
): string | undefined {
  const messageId = 'scheme' in verification && SCHEME_FORMATS[verification.scheme].readMessageId(headers, payload);
  return typeof messageId === 'string' && messageId ? messageId : undefined;
}

export async function verifySignedRequest(
  services: VerificationServices,
  secretName: string,
  scheme: SignatureScheme,
  { headers, body }: SignedRequest,
): Promise<VerificationResult> {
  const format = SCHEME_FORMATS[scheme];
  const { timestamp, signatures } = format.readHeaders(headers);
  if (!timestamp || !/^\d+$/.test(timestamp) || signatures.length === 0) return 'unverified';
  const secret = (await readSecret(services, secretName)).trim();
  const key = format.decodeKey?.(secret) ?? secret;
  if (key.length === 0) throw new Error(`The secret ${secretName} is not a base64 key. Set the sender's whsec_ value.`);
  const expectedSignature = createHmac('sha256', key)
    .update(format.buildPrefix(timestamp, headers))
    .update(body)
    .digest(format.encoding);
  if (!signatures.some((signature) => isEqualInConstantTime(signature, expectedSignature))) return 'unverified';
  const skewMs = Math.abs(services.now() - Number(timestamp) * 1000);
  return skewMs <= TIMESTAMP_TOLERANCE_MINUTES * MINUTE_MS ? 'verified' : 'expired';
}

async function isHeaderVerified(
  services: VerificationServices,
  { secret, header, prefix, hmac }: HeaderVerification,
  { headers, body }: SignedRequest,
): Promise<boolean> {
  const headerValue = headers.get(header);
  if (!headerValue?.toLowerCase().startsWith(prefix.toLowerCase())) return false;
  const key = await readSecret(services, secret);
  const credential = headerValue.slice(prefix.length);
  if (!hmac) return isEqualInConstantTime(credential, key.trim());
  const signature = createHmac(hmac.algorithm, key).update(body).digest(hmac.encoding);
  return isEqualInConstantTime(hmac.encoding === 'hex' ? credential.toLowerCase() : credential, signature);
}

async function readSecret(services: VerificationServices, secretName: string): Promise<string> {
  const secret = await services.getSecret(secretName);
  if (!secret.trim())
    throw new Error(`The secret ${secretName} is blank, so the webhook cannot be verified. Set a value.`);
  return secret;
}

/** Splits `headerValue` at `separator`, and returns the remainder of each part that starts with `prefix`. */
function listPrefixedValues(headerValue: string | null, separator: string, prefix: string): string[] {
  const parts = (headerValue ?? '').split(separator).map((part) => part.trim());
  return parts.filter((part) => part.startsWith(prefix)).map((part) => part.slice(prefix.length));
}
