import { unescape as percentDecode } from 'node:querystring';
import type { SecretRef } from '../../core/manifest/requirements.ts';
import type { TemplateScope } from '../../core/manifest/template.ts';
import { SECRET } from '../../core/masking/masks.ts';
import { embedValue } from '../../core/templates/embed.ts';
import type { Destination } from '../../core/templates/text-syntax.ts';
import { type Json, type JsonObject, toText } from '../../core/util/json.ts';
import { buildAuthHeaders, readSecret, readSecretUrl, type SecretAccess } from '../network/auth.ts';
import type { HttpRequest } from '../network/http-request.ts';
import { type ConnectContext, ToolError } from '../tool-runner.ts';
import { encodeBody } from './body.ts';
import { getBodyEncoding, type HttpConfig, isPlaceholder, type PatternPart, type RequestField } from './config.ts';
import { getLabel, isOmitted, type RenderInputs, renderPart, renderPattern } from './render.ts';
import { encodePairs, encodeVerbatim, type RenderedField, serializeInlineField } from './styles.ts';

/** Decodes the literal text in `parts` as a server would. */
function decodeParts(parts: PatternPart[]): PatternPart[] {
  return parts.map((part) => (typeof part === 'string' ? percentDecode(part.replaceAll('+', ' ')) : part));
}

/** A server decodes a URL before parsing its values, so each value is escaped first and then percent-encoded. */
function encodeParts(parts: PatternPart[], renderInputs: RenderInputs, destination: Destination): string {
  const decodedParts = decodeParts(parts);
  const encodedParts = parts.map((part, index) => {
    if (typeof part === 'string') return part;
    const { label = getLabel(part), style = undefined } = isPlaceholder(part) ? part : {};
    const value = renderPart(part, renderInputs) ?? '';
    const embedItem = (item: Json): Json => {
      const text = embedValue(decodedParts, index, { label: getLabel(part), value: item }, destination);
      return text === toText(item) ? item : text;
    };
    return serializeInlineField(
      { name: label, value: Array.isArray(value) ? value.map(embedItem) : embedItem(value), style },
      encodeURIComponent,
    );
  });
  return encodedParts.join('');
}

/** Encodes one `name=value` pair of the URL template. Returns an empty list if the pair is omitted. */
function encodeUrlPair([firstPart = '', ...otherParts]: PatternPart[], renderInputs: RenderInputs): string[] {
  const [namePrefix = '', name = 'the query'] = (typeof firstPart === 'string' && /^([^=]*)=/.exec(firstPart)) || [];
  const parts = [typeof firstPart === 'string' ? firstPart.slice(namePrefix.length) : firstPart, ...otherParts];
  const destination = { name: percentDecode(name) };
  return isOmitted(decodeParts(parts), renderInputs, destination)
    ? []
    : [namePrefix + encodeParts(parts, renderInputs, destination)];
}

function renderPathSegment(parts: PatternPart[], renderInputs: RenderInputs): string {
  const segment = encodeParts(parts, renderInputs, { name: "the URL's path", kind: 'path' });
  for (const part of parts) {
    if (typeof part === 'string') continue;
    const isEmpty = toText(renderPart(part, renderInputs) ?? '').trim() === '' || segment === '';
    // A slash is percent-encoded, but some servers decode it before they resolve dot segments.
    const subsegments = segment.split(/%2F|%5C/);
    if (
      isEmpty ||
      subsegments.every((subsegment) => subsegment === '') ||
      subsegments.some((subsegment) => /^(\.|%2e){1,2}$/i.test(subsegment))
    ) {
      throw new ToolError(`${getLabel(part)} is part of the URL's path, so it cannot be empty, "/", "." or "..".`);
    }
  }
  return segment;
}

function renderFields(
  fields: RequestField[],
  renderInputs: RenderInputs,
  kind?: Destination['kind'],
): Promise<RenderedField[]> {
  return Promise.all(
    fields.map(async (field) => ({
      ...field,
      value: await renderPattern(field.value, renderInputs, { name: field.name, kind }),
    })),
  );
}

/** A query string cannot represent an empty list, and a write without its filter may change every record. */
function assertValueNotEmpty(entry: RenderedField): void {
  if ((entry.value ?? null) === null || encodePairs([entry]).length > 0) return;
  throw new ToolError(`${entry.name} is empty, so the query would not include it. Add an item, or omit the argument.`);
}

async function buildUrl(
  config: HttpConfig,
  renderInputs: RenderInputs,
  readUrl: (ref: SecretRef) => Promise<URL>,
): Promise<URL> {
  const url =
    typeof config.base === 'string'
      ? new URL(`${config.base}/${config.path.map((parts) => renderPathSegment(parts, renderInputs)).join('/')}`)
      : await readUrl(config.base);
  const urlPairs = [url.search.slice(1), ...config.search.flatMap((parts) => encodeUrlPair(parts, renderInputs))];
  const entries = await renderFields(config.query, renderInputs);
  if (config.writes) entries.forEach(assertValueNotEmpty);
  const queryPairs = encodePairs(entries, [...new URLSearchParams(urlPairs.join('&')).keys()]);
  url.search = [...urlPairs, ...queryPairs].filter(Boolean).join('&');
  return url;
}

async function buildHeaders(
  config: HttpConfig,
  renderInputs: RenderInputs,
  secrets: SecretAccess,
): Promise<Record<string, string>> {
  const headers: Record<string, string> = { accept: 'application/json, */*;q=0.8' };
  for (const entry of await renderFields(config.headers, renderInputs, 'header')) {
    if ((entry.value ?? null) !== null) headers[entry.name.toLowerCase()] = serializeInlineField(entry, encodeVerbatim);
  }
  const cookieNames = headers.cookie?.split(';').map((pair) => pair.replace(/=.*/, '').trim());
  const cookies = encodePairs(await renderFields(config.cookies ?? [], renderInputs), cookieNames);
  if (cookies.length > 0) headers.cookie = [headers.cookie ?? [], cookies].flat().join('; ');
  Object.assign(headers, await buildAuthHeaders(config.auth, secrets));
  for (const [name, value] of Object.entries(headers)) {
    if (/[^\t\x20-\x7e\xa0-\xff]/.test(value)) {
      throw new ToolError(`The header ${name} can contain only one line of Latin-1 text.`);
    }
  }
  return headers;
}

async function renderBody({ body }: HttpConfig, renderInputs: RenderInputs): Promise<Json | undefined> {
  return body && renderPattern(body.value, renderInputs, { name: 'body' });
}

/** Returns the request of {@link buildRequest} without its headers, with its body unencoded and its secrets masked. */
export async function previewHttpRequest(
  config: HttpConfig,
  args: JsonObject,
  scope: TemplateScope,
): Promise<JsonObject> {
  const renderInputs: RenderInputs = { args: { ...config.defaults, ...args }, scope, readSecret: async () => SECRET };
  const { href } = await buildUrl(config, renderInputs, async () => new URL('secret:'));
  const body = await renderBody(config, renderInputs);
  const mediaType = config.body?.mediaType;
  return {
    method: config.method,
    url: href.replace(/^secret:/, SECRET).replace(/%5B(redacted|secret)%5D/g, '[$1]'),
    ...(body !== undefined && mediaType && getBodyEncoding(mediaType) !== 'json' && { mediaType }),
    ...(body !== undefined && { body }),
  };
}

export async function buildRequest(
  config: HttpConfig,
  args: JsonObject,
  context: ConnectContext,
): Promise<HttpRequest> {
  const registeredSecrets: string[] = [];
  const secrets: SecretAccess = {
    getSecret: (name) => context.getSecret(name),
    registerSecret(value) {
      for (const variant of new Set([value, encodeURIComponent(value)])) {
        registeredSecrets.push(variant);
        context.registerSecret(variant);
      }
    },
  };
  const renderInputs: RenderInputs = {
    args: { ...config.defaults, ...args },
    scope: context.scope,
    readSecret: (ref) => readSecret(ref, secrets),
  };
  const url = await buildUrl(config, renderInputs, (ref) => readSecretUrl(ref, secrets, config.allowPrivate));
  const headers = await buildHeaders(config, renderInputs, secrets);
  const value = await renderBody(config, renderInputs);
  const body = config.body && value !== undefined ? await encodeBody(config.body, value) : undefined;
  if (body) headers['content-type'] = body.mediaType;
  return { method: config.method, url, headers, body: body?.content, secrets: registeredSecrets };
}
