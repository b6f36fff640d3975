import type { MaskedValues, Masker } from '../../core/masking/masker.ts';
import type { AssistantPart } from '../../core/messages/messages.ts';
import type { Json, JsonObject } from '../../core/util/json.ts';
import type { ApprovalDetails, PrefetchedCall, RunLogEntry, ToolCallDecision } from '../log/records.ts';
import { maskRequest } from './mask-request.ts';

export interface MaskedEntry {
  masked: RunLogEntry;
  /**
   * Contains the original values that tools and the model's transcript need.
   * Its differences from `masked` are stored encrypted.
   */
  unmasked?: RunLogEntry;
  values?: MaskedValues;
}

/** Masks `entry` before it is appended to a run's log. Every entry passes through this function. */
export function maskEntry(entry: RunLogEntry, masker: Masker): MaskedEntry {
  switch (entry.type) {
    case 'created': {
      const { inheritedMasking, ...unmasked } = entry;
      return { ...maskRequest(unmasked, entry.redact, inheritedMasking), unmasked };
    }
    case 'replied': {
      const decisions = entry.screenings.map((decision) => maskDecision(decision, masker));
      const message = { ...entry.message, parts: entry.message.parts.map((part) => maskPart(part, masker)) };
      return {
        masked: { ...entry, message, screenings: decisions.map(({ masked }) => masked) },
        unmasked: { ...entry, screenings: decisions.map(({ unmasked }) => unmasked) },
      };
    }
    case 'planned':
      return maskRenderedCall(entry, masker);
    case 'started': {
      const { prefetch } = entry;
      // Its other fields contain the author's text and schemas, and data that is already masked.
      if (!prefetch) return { masked: entry };
      const calls = prefetch.calls.map((call) => maskRenderedCall(call, masker));
      return {
        masked: { ...entry, prefetch: { ...prefetch, calls: calls.map(({ masked }) => masked) } },
        unmasked: { ...entry, prefetch: { ...prefetch, calls: calls.map(({ unmasked }) => unmasked) } },
      };
    }
    case 'rescreened':
      return maskDecision(entry, masker);
    case 'finished': {
      const { patches, values = [], ...callResult } = entry;
      const masked = maskData(callResult, (value) => masker.maskExternalData(value));
      // A query reads masked data. Masking its value for the model too would confirm a guess of a redacted value.
      const unmasked = callResult.isQueryResult ? callResult : masked;
      if (!patches) return { masked, unmasked };
      return {
        masked: { ...masked, patches: [] },
        unmasked: { ...unmasked, patches },
        values: { named: [], logged: values },
      };
    }
    case 'listed': {
      // A short value could be recovered from its fingerprint by brute force.
      const { named: redactedFieldValues, logged: loggedCredentialValues } = masker.values;
      const items = redactedFieldValues.length + loggedCredentialValues.length > 0 ? [] : entry.items;
      const pages = entry.pages?.map(({ patches: _patches, ...page }) => page);
      return { masked: { ...entry, items, ...(pages && { pages }) }, unmasked: entry };
    }
    case 'closed':
      return {
        masked: { ...maskData(entry, (value) => masker.maskGeneratedValue(value)), ending: maskOutcome(entry, masker) },
      };
    // These entries contain the author's text and schemas, and data that was masked on entering this log or another.
    case 'outlined':
    case 'reported':
      return { masked: entry };
    default:
      return { masked: maskData(entry, (value) => masker.maskExternalData(value)) };
  }
}

/** The keys that contain data in the entry types without their own masking rule. */
const DATA_KEYS = ['output', 'text', 'comment'];

function maskData<E extends RunLogEntry>(entry: E, maskValue: (value: Json) => Json): E {
  const data = Object.entries(entry).filter(([key, value]) => DATA_KEYS.includes(key) && value !== undefined);
  return { ...entry, ...Object.fromEntries(data.map(([key, value]) => [key, maskValue(value)])) };
}

function maskOutcome({ ending: outcome }: Extract<RunLogEntry, { type: 'closed' }>, masker: Masker): typeof outcome {
  if (!outcome.error) return outcome;
  return { ...outcome, error: { ...outcome.error, message: masker.maskValues(outcome.error.message) } };
}

function maskPart(part: AssistantPart, masker: Masker): AssistantPart {
  const replay = part.replay === undefined ? {} : { replay: masker.maskGeneratedValue(part.replay) };
  if (part.type === 'text') return { ...part, ...replay, text: masker.maskGeneratedValue(part.text) as string };
  if (part.type === 'reasoning') return { ...part, ...replay };
  const input =
    typeof part.input === 'string' ? masker.maskGeneratedValue(part.input) : masker.maskArguments(part.input);
  return { ...part, ...replay, input };
}

/** Masks a call whose input was rendered from a template. */
function maskRenderedCall<C extends PrefetchedCall>(call: C, masker: Masker): { masked: C; unmasked: C } {
  const { maskedInput = call.input, ...callFields } = call;
  const { masked, unmasked } = maskDecision(callFields as C, masker);
  return { masked: { ...masked, input: masker.maskArguments(maskedInput) }, unmasked };
}

function maskDecision<S extends ToolCallDecision>(decision: S, masker: Masker): { masked: S; unmasked: S } {
  const { maskedArgs, ...decisionFields } = decision;
  const { args, approval, refusal: rejection } = decision;
  const unmasked = {
    ...decisionFields,
    ...(rejection && { refusal: { ...rejection, message: masker.maskMessage(rejection.message) } }),
  } as S;
  const maskArgs = (unmaskedArgs: JsonObject): JsonObject =>
    masker.maskArguments(maskedArgs ?? unmaskedArgs) as JsonObject;
  const masked = {
    ...unmasked,
    ...(args && { args: maskArgs(args) }),
    ...(approval && { approval: { ...approval, args: maskArgs(approval.args), ...maskDetails(approval, masker) } }),
  };
  return { masked, unmasked };
}

/** Adds no key, because any difference from the unmasked entry is stored encrypted. */
function maskDetails(details: ApprovalDetails, masker: Masker): ApprovalDetails {
  const { references, request, message, modelReason, verdict } = details;
  return {
    ...(references && { references: masker.maskArguments(references) as JsonObject }),
    ...(request && { request: masker.maskArguments(request) as JsonObject }),
    ...(message && { message: masker.maskValues(message) }),
    ...(modelReason && { modelReason: masker.maskGeneratedValue(modelReason) as string }),
    ...(verdict && { verdict: masker.maskValues(verdict) }),
  };
}
