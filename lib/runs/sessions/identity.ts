import type { SessionMemory } from '../../core/manifest/agent.ts';
import type { Reference, TextTemplate } from '../../core/manifest/template.ts';
import { findValue } from '../../core/templates/render.ts';
import { getRootIdentifiers, parseExpression } from '../../core/templates/syntax.ts';
import { findKeyPart, renderKey, toKeyPart, toTextTemplate } from '../key-parts.ts';
import type { RunInput } from '../log/records.ts';
import { toTemplateScope } from '../log/run.ts';

/** Returns `request.sessionId`, or else the id rendered from `session.id`. */
export function findSessionId(session: SessionMemory, request: RunInput): string | undefined {
  if (request.sessionId?.trim()) return toKeyPart(request.sessionId)?.trim();
  const text = renderKey(getIdTemplate(session), toTemplateScope(request), (reference) => !readsOnlyContext(reference));
  return text?.trim() || undefined;
}

/** Like {@link findSessionId}, without escaping. Callers use this id, and release 0.1.0 keyed sessions by it. */
export function findPlainSessionId(session: SessionMemory, request: RunInput): string | undefined {
  return request.sessionId?.trim() || renderKey(getIdTemplate(session), toTemplateScope(request), () => false)?.trim();
}

/**
 * Returns the values that `session.id` reads from `context`, or the first `missingReference`, which has no value.
 * They identify the session's owner, so they are part of its key even if the request has a `sessionId`.
 */
export function resolveSessionScope(
  session: SessionMemory,
  request: RunInput,
): { scope: string[] } | { missingReference: string } {
  const references = getIdTemplate(session)
    .filter((part) => typeof part !== 'string')
    .filter(readsOnlyContext);
  const scope = toTemplateScope(request);
  // A request with a `sessionId` may bypass `session.id` by omitting all of its values.
  if (request.sessionId?.trim() && references.every((reference) => findValue(reference, scope) === undefined))
    return { scope: [] };
  const values = references.map((reference) => findKeyPart(reference, scope));
  const missingReference = references[values.indexOf(undefined)];
  return missingReference ? { missingReference: missingReference.written } : { scope: values as string[] };
}

/** Returns the expressions in `session.id` if only the values in `request` produce its plain id, and otherwise `[]`. */
export function listIdentifiedExpressions(session: SessionMemory, request: RunInput): string[] {
  const parts = getIdTemplate(session).filter((part) => part !== '');
  const references = parts.filter((part) => typeof part !== 'string');
  const values = references.map((reference) => findKeyPart(reference, toTemplateScope(request)));
  const isUnambiguous = references.slice(0, -1).every((reference) => {
    const nextPart = parts[parts.indexOf(reference) + 1];
    return typeof nextPart === 'string' && !values.some((value) => value?.includes(nextPart.charAt(0)));
  });
  return isUnambiguous ? references.map(({ expression }) => expression) : [];
}

function getIdTemplate({ id }: SessionMemory): TextTemplate {
  return id ? toTextTemplate(id) : [];
}

function readsOnlyContext({ expression }: Reference): boolean {
  return getRootIdentifiers(parseExpression(expression)).every((name) => name === 'context');
}
