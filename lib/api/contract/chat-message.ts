// The position of a chat message in a run's input. The console writes it, and a conversation reads it.

import { isObject, type Json, type JsonObject, stringifyJson } from '../../core/util/json.ts';

const MESSAGE_FIELDS = ['message', 'text', 'question', 'prompt', 'query'];

/** Returns the entire `input`, as JSON, if it has no message field. */
export function extractMessage(input: Json): string {
  if (typeof input === 'string') return input;
  const field = isObject(input) && findMessageField(input);
  return field ? (input[field] as string) : stringifyJson(input, 2);
}

export function replaceMessage(input: Json, text: string): Json {
  return isObject(input) ? { ...input, [findMessageField(input) ?? 'message']: text } : text;
}

function findMessageField(input: JsonObject): string | undefined {
  const stringFields = Object.keys(input).filter((name) => typeof input[name] === 'string');
  return (
    MESSAGE_FIELDS.find((name) => stringFields.includes(name)) ??
    (stringFields.length === 1 ? stringFields[0] : undefined)
  );
}
