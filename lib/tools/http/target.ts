import type { CompileContext } from '../../core/manifest/compile-context.ts';
import { checkUrl } from '../network/url-define.ts';
import type { PatternPart, UrlTemplate } from './config.ts';
import { isCredentialName, type PatternCompiler, reportHardCodedCredential } from './patterns.ts';

const WEBHOOK_URL_PATTERN = /^https:\/\/(hooks\.slack\.com\/\w+|discord(app)?\.com\/api\/webhooks)\/\w/;

/** Splits `parts` at `separator` in literal text only, so that no value can inject a separator. */
export function splitParts(parts: PatternPart[], separator: string | RegExp): PatternPart[][] {
  const groups: PatternPart[][] = [[]];
  for (const part of parts) {
    for (const [index, fragment] of (typeof part === 'string' ? part.split(separator) : [part]).entries()) {
      if (index > 0) groups.push([]);
      if (fragment !== '') groups.at(-1)?.push(fragment);
    }
  }
  return groups;
}

/** Parses the part of a URL after its origin. */
export function parsePathAndQuery(parts: PatternPart[]): Omit<UrlTemplate, 'base'> {
  const [resource = []] = splitParts(parts, '#');
  const [path = [], ...queries] = splitParts(resource, '?');
  const search = queries.flatMap((query, index) => (index > 0 ? ['?', ...query] : query));
  return { path: splitParts(path, '/').slice(1), search: splitParts(search, '&').filter((pair) => pair.length > 0) };
}

export function compileTarget(
  url: string,
  options: { patterns: PatternCompiler; sendsSecret: boolean; allowPrivate?: boolean },
  context: CompileContext,
): UrlTemplate {
  const origin = url.match(/^[^/]*(\/\/[^/?#]*)?/)?.[0] ?? '';
  const base = checkUrl(origin, options, context)?.origin ?? '';
  const parts = options.patterns.compileParts(url.slice(origin.length), context);
  options.patterns.checkPlaceholders(parts, context);
  if (WEBHOOK_URL_PATTERN.test(url))
    context.reportDiagnostic('This webhook URL is a credential.', 'Set url: { secret: my-webhook }.');

  const { path, search } = parsePathAndQuery(parts);
  for (const [pair, ...variableParts] of search) {
    const [name = '', value] = typeof pair === 'string' && variableParts.length === 0 ? pair.split('=') : [];
    if (value && isCredentialName(name)) reportHardCodedCredential(name, context);
  }
  return { base, path, search };
}
