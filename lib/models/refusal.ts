import { getMessageText } from '../core/messages/messages.ts';
import { truncateText } from '../core/util/text.ts';
import type { ModelReply } from './model.ts';

const MAX_DETAIL_LENGTH = 1000;

/** Returns a message with the source and reason of `refusal`, and any text of the reply. */
export function describeRefusal({ message, refusal }: Pick<ModelReply, 'message' | 'refusal'>): string {
  // A reply that was stored without `refusal` does not record whether the model or the guardrail refused.
  const subjects = { model: message.model, guardrail: `The guardrail of ${message.model}` };
  const subject = refusal ? subjects[refusal.source] : 'The model or its guardrail';
  const text = getMessageText(message).trim();
  const reason =
    refusal?.reason && refusal.reason !== text ? ` (${truncateText(refusal.reason, MAX_DETAIL_LENGTH)})` : '';
  return `${subject} refused to answer${reason}. ${truncateText(text, MAX_DETAIL_LENGTH)}`.trim();
}
