import { isObject, type Json, tryParseJson } from '../core/util/json.ts';
import { parseBody } from './request.ts';

const FORM_CONTENT_TYPE_PATTERN = /^application\/x-www-form-urlencoded\s*(?:;|$)/i;
/** `curl -d @file.json` sends JSON with the form content type, so a form must also begin with a field name. */
const FORM_BODY_PATTERN = /^\s*[^\s{["][^=]*=/;

/** Parses a JSON or form `body`. In a form, a repeated field becomes a list, and every value is a string. */
export function parseWebhookBody(body: Uint8Array, contentType = ''): Json {
  const text = FORM_CONTENT_TYPE_PATTERN.test(contentType) ? new TextDecoder().decode(body) : '';
  if (!FORM_BODY_PATTERN.test(text)) return parseBody(body);
  const fields = [...new URLSearchParams(text)];
  // Slack and GitHub send JSON as the only field of a form.
  const [name, value = ''] = fields[0] ?? [];
  if (fields.length === 1 && name === 'payload' && isObject(tryParseJson(value))) return parseBody(Buffer.from(value));
  const valuesByName = new Map<string, string[]>();
  for (const [fieldName, fieldValue] of fields) valuesByName.getOrInsert(fieldName, []).push(fieldValue);
  return Object.fromEntries(
    Array.from(valuesByName, ([fieldName, values]) => [
      fieldName,
      values.length === 1 ? (values[0] as string) : values,
    ]),
  );
}
