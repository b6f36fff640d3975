import { formatCheckbox } from '../markup/notation.ts';

const MARKUP_LABELS = new Map<string | undefined, string>(
  Object.entries({ StrikeOut: 'struck out', Highlight: 'highlighted', Caret: 'insertion', Stamp: 'stamp' }),
);

/** The subset of a PDF.js annotation's properties that this module reads. */
export interface PdfAnnotation {
  subtype?: string;
  /** The page's text under a link or a markup annotation. */
  overlaidText?: string;
  unsafeUrl?: string;
  titleObj?: { str: string };
  contentsObj?: { str: string };
  textContent?: string[];
  fieldName?: string;
  alternativeText?: string;
  fieldValue?: string | string[] | null;
  checkBox?: boolean;
  radioButton?: boolean;
  pushButton?: boolean;
  password?: boolean;
  exportValue?: string;
  options?: { exportValue: string; displayValue: string }[];
}

/** Returns a line for each form field, link and comment. None of these is part of the page's own text. */
export function formatAnnotations(annotations: PdfAnnotation[]): string[] {
  // Each button of a radio group reports the value of the group.
  return [...new Set(annotations.map(formatAnnotation))].filter(Boolean);
}

function formatAnnotation(annotation: PdfAnnotation): string {
  const { subtype, unsafeUrl: url, titleObj, contentsObj, textContent } = annotation;
  const target = annotation.overlaidText?.replace(/\s+/g, ' ').trim();
  if (subtype === 'Widget') return formatField(annotation);
  if (subtype === 'Link') return url && url !== target ? `[link: ${target ? `${target} (${url})` : url}]` : '';
  // A popup repeats the text of its parent.
  if (subtype === 'Popup') return '';
  const comment = (contentsObj?.str || textContent?.join(' '))?.trim();
  const label = MARKUP_LABELS.get(subtype);
  if (!comment && !(label && target)) return '';
  const author = titleObj?.str ? ` by ${titleObj.str}` : '';
  return `[${label ?? 'comment'}${author}: ${[target && `"${target}"`, comment].filter(Boolean).join(' ')}]`;
}

function formatField(field: PdfAnnotation): string {
  const { fieldName = '', alternativeText, fieldValue, options } = field;
  if (field.pushButton || field.password) return '';
  const label = alternativeText && alternativeText !== fieldName ? `${fieldName} (${alternativeText})` : fieldName;
  const values = [fieldValue ?? []].flat().filter(Boolean);
  const isSelected = values.length > 0 && fieldValue !== 'Off';
  if (field.checkBox) {
    // Check boxes with the same `fieldName` differ in `exportValue`.
    const { exportValue = 'Yes' } = field;
    const option = /^(yes|on|1|off)$/i.test(exportValue) ? '' : ` ${exportValue}`;
    return `${label}: ${formatCheckbox(isSelected && (fieldValue === exportValue || exportValue === 'Off'))}${option}`;
  }
  if (field.radioButton && !isSelected) return `${label}: (none selected)`;
  const displayValues = new Map(options?.map(({ exportValue, displayValue }) => [exportValue, displayValue]));
  return values.length > 0 ? `${label}: ${values.map((value) => displayValues.get(value) ?? value).join(', ')}` : '';
}
