/**
 * Prefixes of Harmony, the message format of gpt-oss, which appears in the reply text when a server does not parse it.
 */

export const HARMONY_PREFIXES = ['<|channel|>', '<|start|>', 'assistantfinal', 'assistantanalysis'];

const MESSAGE_START_TOKEN = '<|message|>';
const MESSAGE_END_PATTERN = /<\|(?:end|return|call)\|>/;
const RECIPIENT_PATTERN = /\bto=(?:functions\.)?([\w.-]+)/;

/**
 * Removes the analysis channel and headers from `text`. A message to a tool becomes `<function=name>{…}</function>`.
 */
export function decodeHarmony(text: string): string {
  // If the server strips special tokens, only the role and channel names remain.
  const [, answer] = /^(?:(?:assistant)?analysis.*?)?assistantfinal(.*)$/s.exec(text) ?? [];
  if (answer !== undefined) return answer;
  if (!text.includes(MESSAGE_START_TOKEN) || !/^\s*(?:<\|(?:start|channel)\|>|to=functions\.)/.test(text)) return text;
  return text.split(MESSAGE_END_PATTERN).map(decodeMessage).filter(Boolean).join('\n');
}

function decodeMessage(message: string): string {
  const index = message.indexOf(MESSAGE_START_TOKEN);
  if (index < 0) return '';
  const [header, content] = [message.slice(0, index), message.slice(index + MESSAGE_START_TOKEN.length)];
  const [, recipient] = RECIPIENT_PATTERN.exec(header) ?? [];
  if (recipient) return `<function=${recipient}>${content}</function>`;
  return header.includes('analysis') ? '' : content;
}
