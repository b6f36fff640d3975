import type { WebhookTrigger } from '../core/manifest/trigger.ts';
import type { Manifest } from '../core/manifest/workflow.ts';
import { StepagentError } from '../core/util/errors.ts';
import { isObject, type Json } from '../core/util/json.ts';
import { InvalidInputError } from '../engine/lifecycle/input.ts';
import type { DeployedDefinition, LifecycleServices, Services } from '../engine/services.ts';
import { type Delivery, type DeliveryOptions, dispatchMatches } from './dispatch.ts';
import { splitWebhookPayload } from './webhook-items.ts';
import {
  readMessageId,
  type SignedRequest,
  TIMESTAMP_TOLERANCE_MINUTES,
  verifyRequest,
} from './webhook-verification.ts';

/** Every item is stored before the response, so a batch must fit in the API's request timeout. */
export const MAX_FOR_EACH_ITEMS = 500;

export class WebhookVerificationError extends StepagentError {
  override readonly name = 'WebhookVerificationError';
  readonly code = 'webhook_unverified';

  constructor(isExpired: boolean) {
    super(
      isExpired
        ? `The request's signed timestamp is more than ${TIMESTAMP_TOLERANCE_MINUTES} minutes from the current time.`
        : "The request does not contain this webhook's signature or token.",
    );
  }
}

export interface WebhookRequest extends SignedRequest {
  parseBody(): Json;
}

/** Slack sends this to confirm a request URL, and expects it in the response. */
export interface SlackChallenge {
  challenge: string;
}

type WebhookServices = LifecycleServices & Pick<Services, 'getSecret'>;

/** Throws {@link WebhookVerificationError} before it parses the body. */
export async function deliverWebhook(
  services: WebhookServices,
  deployedDefinition: DeployedDefinition<Manifest>,
  request: WebhookRequest,
  options: DeliveryOptions = {},
): Promise<Delivery[] | SlackChallenge> {
  const verifiedTriggers = await listVerifiedTriggers(services, deployedDefinition.manifest, request);
  const payload = request.parseBody();
  const isFromSlack = verifiedTriggers.some(
    ({ verify: verification }) => 'scheme' in verification && verification.scheme === 'slack',
  );
  if (isFromSlack && isObject(payload) && payload.type === 'url_verification' && typeof payload.challenge === 'string')
    return { challenge: payload.challenge };

  const items = splitWebhookPayload(verifiedTriggers, payload);
  if ('errorMessage' in items) throw new InvalidInputError(items.errorMessage);
  const { triggers, inputs } = items;
  const hasForEach = triggers.some(({ forEach }) => forEach !== undefined);
  if (hasForEach && inputs.length > MAX_FOR_EACH_ITEMS)
    throw new InvalidInputError(
      `The trigger's "forEach" returned ${inputs.length} items, which exceeds the limit of ${MAX_FOR_EACH_ITEMS}. Send smaller batches.`,
    );
  const messageId = triggers.map((trigger) => readMessageId(trigger, request.headers, payload)).find(Boolean);
  const matches = inputs.map((input, index) => ({
    deployedDefinition,
    triggers,
    input,
    messageId: messageId && (hasForEach || inputs.length > 1 ? `${messageId}[${index}]` : messageId),
  }));
  return dispatchMatches(services, matches, options);
}

async function listVerifiedTriggers(
  services: WebhookServices,
  { name, triggers = [] }: Manifest,
  request: SignedRequest,
): Promise<WebhookTrigger[]> {
  const verifiedTriggers: WebhookTrigger[] = [];
  let isExpired = false;
  for (const trigger of triggers.filter((candidate) => candidate.type === 'webhook')) {
    const result = await verifyRequest(services, trigger, request);
    if (result === 'verified') verifiedTriggers.push(trigger);
    isExpired ||= result === 'expired';
  }
  if (verifiedTriggers.length > 0) return verifiedTriggers;
  services.log('webhook refused', {
    agent: name,
    ...(isExpired && { reason: 'the timestamp is outside the tolerance' }),
  });
  throw new WebhookVerificationError(isExpired);
}
