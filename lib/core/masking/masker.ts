import { isNumeric, isObject, type Json, parseJson } from '../util/json.ts';
import { detectTextEncoding } from './bytes.ts';
import { maskCredentialFields } from './credentials.ts';
import { applyEdits } from './edits.ts';
import {
  findBoundaryClass,
  listEncodedVariants,
  MIN_DISTINCTIVE_LENGTH,
  MIN_VALUE_LENGTH,
} from './encoded-variants.ts';
import { type FieldRules, maskFields } from './fields.ts';
import { MASKS, type Mask, REDACTED, SECRET } from './masks.ts';
import { ValueMatcher } from './value-matcher.ts';
import { listScalars, mapChildren } from './walk.ts';

/** The names of the fields to mask, or false to disable field masking, including the default fields. */
export type RedactSetting = string[] | false;

/** The unmasked values of a request's masked fields. */
export interface MaskedValues {
  /** Masked wherever they occur. */
  named: string[];
  /**
   * The credentials of logged requests and the fields of steps' results, masked only in a call that sends them.
   * A third party chose these values, and could otherwise hide its address from the model by sending it as a cookie.
   */
  logged: string[];
}

/** Masks fields by name, and known values in any encoding. Masking is idempotent. */
export class Masker {
  readonly redact: RedactSetting;
  readonly values: MaskedValues;
  readonly #secrets = new Map<string, Mask>();
  #encodedForms?: Map<string, Mask>;
  #matcher?: ValueMatcher;

  constructor(redactSetting: RedactSetting = [], values: MaskedValues = { named: [], logged: [] }) {
    this.redact = redactSetting;
    this.values = values;
  }

  /** Returns a copy for one call's secrets. It also masks `redactSetting` and the logged credentials in `payload`. */
  forkForCall(redactSetting: RedactSetting | undefined, payload: Json = null): Masker {
    const { named: namedValues, logged: loggedValues } = this.values;
    const payloadText = loggedValues.length > 0 ? listScalars(payload).join('\n') : '';
    const values = {
      named: [...namedValues, ...loggedValues.filter((value) => payloadText.includes(value))],
      logged: loggedValues,
    };
    return new Masker(mergeRedact(this.redact, redactSetting), values);
  }

  withValues({ named: namedValues, logged: loggedValues }: MaskedValues): Masker {
    const mergeUniqueValues = (existingValues: string[], newValues: string[]): string[] => [
      ...new Set([...existingValues, ...newValues]),
    ];
    return new Masker(this.redact, {
      named: mergeUniqueValues(this.values.named, namedValues),
      logged: mergeUniqueValues(this.values.logged, loggedValues),
    });
  }

  addSecret(secret: string): void {
    const values = [secret];
    try {
      maskCredentialFields(parseJson(secret), (value) => values.push(...listScalars(value)));
    } catch {
      // Only a secret that is JSON has fields.
    }
    for (const value of values.flatMap(listMaskableParts)) this.#secrets.set(value, SECRET);
    this.#encodedForms = this.#matcher = undefined;
  }

  /** Masks external data, such as run input and tool results. */
  maskExternalData(value: Json): Json {
    return this.#maskValueWithRules(value, { masksLoggedCredentials: true, searchesText: true });
  }

  maskText(text: string): string {
    return this.maskExternalData(text) as string;
  }

  /**
   * Masks model output. The model never receives a logged request's credentials, so any that it generates are examples.
   */
  maskGeneratedValue(value: Json): Json {
    return this.#maskValueWithRules(value, { masksLoggedCredentials: false, searchesText: true });
  }

  /** Masks a model's tool arguments. Text that only resembles a field must stay visible to an approver. */
  maskArguments(value: Json): Json {
    return this.#maskValueWithRules(value, { masksLoggedCredentials: false, searchesText: false });
  }

  /** Masks only the known values. Does not mask fields by name. */
  maskValues<T extends Json>(value: T): T {
    if (this.#getEncodedForms().size === 0) return value;
    this.#matcher ??= new ValueMatcher(this.#getEncodedForms());
    return replaceMatches(value, this.#matcher) as T;
  }

  maskSecrets(value: Json): Json {
    const masker = new Masker(false);
    for (const secret of this.#secrets.keys()) masker.addSecret(secret);
    return masker.maskValues(value);
  }

  /** Masks an error message, which may quote a value that was passed to a call. */
  maskMessage(message: string): string {
    return this.forkForCall(false, message).maskValues(message);
  }

  /** Masks a file. In a binary file, distinctive values are overwritten with `*`, which preserves byte offsets. */
  maskFile(bytes: Uint8Array): Uint8Array {
    const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    const encoding = detectTextEncoding(buffer);
    if (encoding) return Buffer.from(this.maskText(buffer.toString(encoding)), encoding);
    const variants = [...this.#getEncodedForms()].filter(([variant]) => variant.length >= MIN_DISTINCTIVE_LENGTH);
    const edits = new ValueMatcher(new Map(variants)).findEdits(buffer.toString('latin1'));
    return edits.reduce((copy, { start, end }) => copy.fill('*', start, end), Buffer.from(buffer));
  }

  /** Lists the secrets and the known values within `payload`: all that a process receiving `payload` could print. */
  listPrintableValues(payload: Json): string[] {
    const payloadText = listScalars(payload).join('\n');
    return [...this.#secrets.keys(), ...this.values.named.filter((value) => payloadText.includes(value))];
  }

  #maskValueWithRules(value: Json, rules: Pick<FieldRules, 'masksLoggedCredentials' | 'searchesText'>): Json {
    if (!this.redact) return this.maskValues(value);
    // A field's value may also occur elsewhere in `value`, such as in an error message.
    const repeatedValues = new Map<string, Mask>();
    const onValue: FieldRules['onValue'] = (fieldValue, isNamed) => {
      for (const text of isNamed ? listScalars(fieldValue) : [])
        if (text.length >= MIN_DISTINCTIVE_LENGTH && text !== REDACTED) repeatedValues.set(text, REDACTED);
    };
    const maskedValue = maskFields(value, { ...rules, names: this.redact.map((name) => name.toLowerCase()), onValue });
    const hasRepeats = repeatedValues.size > 0 && rules.searchesText;
    return this.maskValues(hasRepeats ? replaceMatches(maskedValue, new ValueMatcher(repeatedValues)) : maskedValue);
  }

  #getEncodedForms(): Map<string, Mask> {
    const listMasks = (): [string, Mask][] => [
      ...this.values.named.map((value): [string, Mask] => [value, REDACTED]),
      ...this.#secrets,
    ];
    this.#encodedForms ??= new Map(
      listMasks().flatMap(([value, mask]) => listEncodedVariants(value).map((variant) => [variant, mask])),
    );
    return this.#encodedForms;
  }
}

/** Returns a setting that masks every field that `firstSetting` or `secondSetting` masks. */
export function mergeRedact(firstSetting: RedactSetting = [], secondSetting: RedactSetting = []): RedactSetting {
  return firstSetting || secondSetting ? [...new Set([...(firstSetting || []), ...(secondSetting || [])])] : false;
}

/** Lists `value` and, for an Authorization header, its credential. Omits parts that are too short to mask. */
export function listMaskableParts(value: string): string[] {
  const parts = [value.trim(), /^(?:Bearer|Basic|Token) +(\S+)\s*$/i.exec(value)?.[1] ?? ''];
  return parts.filter((part) => part.length >= MIN_VALUE_LENGTH && !MASKS.includes(part as Mask));
}

function replaceMatches(value: Json, matcher: ValueMatcher): Json {
  if (typeof value === 'string') {
    const edits = matcher.findEdits(value);
    // A number in JSON text becomes a string, so that the text stays JSON.
    for (const edit of edits) {
      const isNumber = /": ?\d+[,}\s]$/.test(value.slice(Math.max(0, edit.start - 3), edit.end + 1));
      if (isNumber) edit.replacement = `"${edit.replacement}"`;
    }
    return applyEdits(value, edits);
  }
  if (isNumeric(value)) {
    const digits = String(value);
    return matcher.findEdits(digits).find(({ start, end }) => end - start === digits.length)?.replacement ?? value;
  }
  if (typeof value !== 'object' || value === null) return value;
  const maskedValue = mapChildren(value, (child) => replaceMatches(child, matcher));
  // A short value that is also a key, such as "admin", is part of the data's schema and not a leaked value.
  const maskKey = (key: string): string =>
    key.length < MIN_DISTINCTIVE_LENGTH || findBoundaryClass(key) ? key : (replaceMatches(key, matcher) as string);
  if (!isObject(maskedValue) || Object.keys(maskedValue).every((key) => maskKey(key) === key)) return maskedValue;
  return Object.fromEntries(Object.entries(maskedValue).map(([key, child]) => [maskKey(key), child]));
}
