/** Assembles the calls of a Chat Completions reply, whose ids and indexes may be missing, shared or unstable. */

import type { CallPart } from '../../core/messages/messages.ts';
import { isObject, type Json, toText } from '../../core/util/json.ts';
import { joinArgumentFragments } from '../reply/call-arguments.ts';

export interface CallDelta {
  index?: number | null;
  id?: string | null;
  function?: { name?: string | null; arguments?: Json } | null;
  extra_content?: Json;
}

export interface DraftCall {
  index?: number;
  id: string;
  name: string;
  fragments: string[];
  extraContent?: Json;
}

export function toDraftCall({ index, id, function: call, extra_content }: CallDelta): DraftCall {
  const fragments = [toText(call?.arguments ?? '')].filter(Boolean);
  return { index: index ?? undefined, id: id ?? '', name: call?.name ?? '', fragments, extraContent: extra_content };
}

/** Adds a streamed `delta` to the call in `drafts` that it continues, or appends it as a new call. */
export function addCallDelta(drafts: DraftCall[], delta: DraftCall): void {
  const draft = findMatchingDraft(drafts, delta);
  if (!draft || startsNewCall(draft, delta)) {
    drafts.push(delta);
    return;
  }
  // The tool name may also be fragmented or repeated across deltas.
  if (!draft.name.startsWith(delta.name)) {
    draft.name = delta.name.startsWith(draft.name) ? delta.name : draft.name + delta.name;
  }
  draft.id ||= delta.id;
  draft.fragments.push(...delta.fragments);
  draft.extraContent ??= delta.extraContent;
}

export function toCallParts(drafts: DraftCall[]): CallPart[] {
  // `startsNewCall` treats a final delta that only repeats the name as a new call, so that draft is removed here.
  const isRepeatedName = ({ id, name, index, fragments }: DraftCall, draftIndex: number): boolean =>
    !id && fragments.length === 0 && drafts[draftIndex - 1]?.name === name && drafts[draftIndex - 1]?.index === index;
  return drafts
    .filter((draft, draftIndex) => !isRepeatedName(draft, draftIndex))
    .map(({ id, name, fragments, extraContent }) => ({
      type: 'call',
      id,
      name,
      input: joinArgumentFragments(fragments),
      ...(extraContent ? { replay: { extra_content: extraContent } } : {}),
    }));
}

function findMatchingDraft(drafts: DraftCall[], { id, index }: DraftCall): DraftCall | undefined {
  const hasId = (draft: DraftCall): boolean => id !== '' && draft.id === id;
  const hasIndex = (draft: DraftCall): boolean => index !== undefined && draft.index === index;
  return (
    drafts.findLast((draft) => hasId(draft) && hasIndex(draft)) ??
    drafts.findLast(hasId) ??
    drafts.findLast(hasIndex) ??
    drafts.at(-1)
  );
}

function startsNewCall(draft: DraftCall, delta: DraftCall): boolean {
  const [fragment = ''] = delta.fragments;
  const isArgumentsStart = /^\s*(\{|$)/.test(fragment);
  const hasNewId = delta.id !== '' && draft.id !== '' && delta.id !== draft.id;
  const hasNewIndex = delta.index !== undefined && delta.index !== draft.index;
  // A call's name may arrive in a later delta than its id.
  if (!delta.name)
    return hasNewIndex && isArgumentsStart && (hasNewId || (fragment !== '' && hasCompleteArguments(draft)));
  if (hasNewIndex) return isArgumentsStart || hasNewId || delta.name !== draft.name;
  if (!draft.name) return false;
  if (delta.name !== draft.name)
    return hasNewId || draft.fragments.length > 0 || (!delta.id && delta.index === undefined);
  if (!isArgumentsStart) return false;
  // A delta with a new id continues `draft` only if it has arguments and `draft` has none yet.
  if (hasNewId) return draft.fragments.length > 0 || fragment === '';
  if (!hasCompleteArguments(draft)) return false;
  if (!fragment) return !delta.id;
  // A `fragment` that repeats or extends the arguments of `draft` belongs to the same call.
  return !fragment.startsWith(draft.fragments.join('').replace(/["\]}\s]{1,100}$/, ''));
}

function hasCompleteArguments({ fragments }: DraftCall): boolean {
  return Boolean(fragments.at(-1)?.trimEnd().endsWith('}')) && isObject(joinArgumentFragments(fragments));
}
