import { maskCredentialFields } from '../../core/masking/credentials.ts';
import { MIN_DISTINCTIVE_LENGTH } from '../../core/masking/encoded-variants.ts';
import { maskFields } from '../../core/masking/fields.ts';
import { listMaskableParts, type MaskedValues, Masker, type RedactSetting } from '../../core/masking/masker.ts';
import { REDACTED } from '../../core/masking/masks.ts';
import { listScalars } from '../../core/masking/walk.ts';
import type { Json, JsonObject } from '../../core/util/json.ts';
import type { InheritedMasking, RunInput } from '../log/records.ts';
import { maskTitleAndEntities } from './mask-alert.ts';

/** These values are placeholders, and masking every occurrence would corrupt the run's other data. */
const PLACEHOLDER_PATTERN = /^(true|false|null|none|unknown|undefined)$/i;

/** Returns `request` as it is persisted and displayed, and the original values of its masked fields. */
export function maskRequest<R extends RunInput>(
  request: R,
  redact: RedactSetting = [],
  inheritedMasking?: InheritedMasking,
): { masked: R; values: MaskedValues } {
  const redactedFieldValues = new Set(inheritedMasking?.values.named);
  const loggedCredentialValues = new Set(inheritedMasking?.values.logged);
  const maskedFields: { value: Json; isNamed: boolean }[] = [];
  const onValue = (value: Json, isNamed = true): void => {
    maskedFields.push({ value, isNamed });
    // A short part of a larger value, such as the type of an address, is likely to be a common word.
    const scalars = listScalars(value).filter(
      (text) => (typeof value !== 'object' || text.length >= MIN_DISTINCTIVE_LENGTH) && !PLACEHOLDER_PATTERN.test(text),
    );
    for (const part of scalars.flatMap(listMaskableParts))
      (isNamed ? redactedFieldValues : loggedCredentialValues).add(part);
  };
  const fieldNames = (redact || []).map((name) => name.toLowerCase());
  const maskFieldsByName = (value: Json): Json =>
    redact
      ? maskFields(value, { names: fieldNames, masksLoggedCredentials: true, searchesText: true, onValue })
      : value;

  // Collect all values before searching for any, because one field may contain another field's value.
  const requestInput = maskFieldsByName(request.input);
  const input = inheritedMasking ? maskFieldsByName(inheritedMasking.input) : requestInput;
  const context = maskFieldsByName(redact ? maskCredentialFields(request.context, onValue) : request.context);
  const { title = null, entities, ...alertFields } = inheritedMasking?.alert ?? request.alert ?? {};
  const alert = request.alert && (maskFieldsByName(alertFields) as JsonObject);
  const history = request.history?.map((turn) => ({ ...turn, text: maskFieldsByName(turn.text) as string }));

  const values = { named: [...redactedFieldValues], logged: [...loggedCredentialValues] };
  const masker = new Masker(redact, values);
  const sessionId = request.sessionId && masker.maskValues(inheritedMasking?.sessionId ?? request.sessionId);
  const maskedInput = masker.maskValues(input);
  const listTexts = (fields: typeof maskedFields): string[] =>
    listScalars(fields.map(({ value }) => value)).filter((text) => !PLACEHOLDER_PATTERN.test(text));
  // An alert from an earlier release has no `entities`, and gains them from its masked input when it is read.
  const derivedFields =
    entities &&
    maskTitleAndEntities(
      { title, entities },
      {
        fieldNames,
        // `values.named` omits short values, such as the user name "bob".
        namedValues: [
          ...values.named,
          ...listTexts(maskedFields.filter(({ value, isNamed }) => isNamed && typeof value !== 'object')),
        ],
        allValues: listTexts(maskedFields),
        maskedInput,
      },
    );
  const maskedRequest = {
    ...request,
    input: maskedInput,
    context: masker.maskValues(context) as JsonObject,
    ...(alert && { alert: masker.maskValues({ ...alert, ...(title !== null && { title }), ...derivedFields }) }),
    ...(history && { history: history.map((turn) => ({ ...turn, text: masker.maskValues(turn.text) })) }),
    // An id is built by concatenation, so a value in it need not be delimited by word boundaries.
    ...(sessionId && { sessionId: values.named.some((value) => sessionId.includes(value)) ? REDACTED : sessionId }),
  };
  return { masked: maskedRequest, values };
}
