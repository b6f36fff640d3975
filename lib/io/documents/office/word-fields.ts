import { formatCheckbox, formatLabelledText } from '../markup/notation.ts';
import { decodeSymbols } from '../markup/symbol-fonts.ts';
import { findChild, getChildren, type MarkupElement, toInteger } from '../markup/tree.ts';
import { getAttributeValue, getToggle } from './package.ts';

/** Returns the URL of a field instruction such as `HYPERLINK "https://example.com" \l "top"`. */
export function findFieldUrl(instruction = ''): string | undefined {
  const [, quotedUrl, unquotedUrl] = /^\s*HYPERLINK\s+(?:"([^"]+)"|([^\s"\\]+))/i.exec(instruction) ?? [];
  const url = quotedUrl ?? unquotedUrl;
  const fragment = /\\l\s+"([^"]+)"/.exec(instruction)?.[1];
  return url && fragment ? `${url}#${fragment}` : url;
}

/** Returns the text of a `SYMBOL` or `EQ` field. Word renders these from `instruction`, and stores no result. */
export function formatComputedField(instruction = ''): string {
  const code = /^\s*SYMBOL\s+(0x[\da-f]{1,4}|\d{1,5})\b/i.exec(instruction)?.[1];
  if (code) return decodeSymbols(String.fromCharCode(Number(code)), /\\f\s*"?([\w ]*\w)/.exec(instruction)?.[1]);
  const equation = /^\s*EQ\s(.*)/is.exec(instruction)?.[1]?.trim();
  return equation ? formatLabelledText(equation, 'equation field') : '';
}

/** Returns the state of a legacy check box or drop-down list, which its `fldChar` contains instead of result text. */
export function formatLegacyControl(fieldCharacter: MarkupElement): string | undefined {
  const checkbox = findChild(fieldCharacter, 'ffData', 'checkBox');
  if (checkbox)
    return formatCheckbox(getToggle(findChild(checkbox, 'checked') ?? findChild(checkbox, 'default')) ?? false);
  const list = findChild(fieldCharacter, 'ffData', 'ddList');
  const selectedIndex = toInteger(getAttributeValue(findChild(list, 'result') ?? findChild(list, 'default'))) ?? 0;
  return getAttributeValue(getChildren(list, 'listEntry')[selectedIndex]);
}

/** Returns the state of a content control, if it is a check box. */
export function formatCheckboxControl(control: MarkupElement): string | undefined {
  const checkbox = findChild(control, 'sdtPr', 'checkbox');
  return checkbox && formatCheckbox(getToggle(findChild(checkbox, 'checked')) ?? false);
}

export function showsPlaceholder(element: MarkupElement): boolean {
  const [properties] = element.name === 'sdt' ? element.children : [];
  return typeof properties === 'object' && (getToggle(findChild(properties, 'showingPlcHdr')) ?? false);
}
