// Slack turns `<…>`, `@name`, a URL and a bare domain name into mentions and links, even inside a code block.

const PROSE_REPLACEMENTS: Record<string, string> = { '<': '‹', '>': '›', '`': "'" };
const ACTIVE_CHARACTER_PATTERN = /[<>`@]|:(?=\/\/)|(?<=[\p{L}\p{N}])\.(?=\p{L}{2})/gu;

/** Defangs `text` so that it cannot mention, link or open a code block: `evil.example` becomes `evil[.]example`. */
export function defangText(text: string): string {
  return text.replace(ACTIVE_CHARACTER_PATTERN, (character) => PROSE_REPLACEMENTS[character] ?? `[${character}]`);
}

/** Escapes the same characters in `json`, and `&`, which starts an entity. The result parses to the same value. */
export function defangJson(json: string): string {
  const escapeCharacter = (character: string): string => `\\u00${character.charCodeAt(0).toString(16)}`;
  return json.replace(ACTIVE_CHARACTER_PATTERN, escapeCharacter).replaceAll('&', escapeCharacter);
}
