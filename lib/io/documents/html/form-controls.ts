import { formatCheckbox } from '../markup/notation.ts';
import { findDescendants, getTextContent, type MarkupElement } from '../markup/tree.ts';

/** Inputs of these types contain tokens and credentials, which the page does not display. */
const SENSITIVE_INPUT_TYPES = new Set(['hidden', 'password']);

/** Returns the state of a form control, such as `[x]` or `[quantity: 3]`. Undefined for any other element. */
export function formatFormControl(element: MarkupElement): string | undefined {
  const { name, attributes } = element;
  const formatValue = (value: string): string => {
    const label = attributes['aria-label'] ?? attributes.name;
    return label ? `[${label}: ${value}]` : `[${value}]`;
  };
  switch (name) {
    case 'input': {
      const type = attributes.type?.toLowerCase() ?? 'text';
      if (type === 'checkbox' || type === 'radio') return formatCheckbox(attributes.checked !== undefined);
      return SENSITIVE_INPUT_TYPES.has(type) ? '' : formatValue(attributes.value ?? '');
    }
    case 'textarea':
      return formatValue(getTextContent(element).trim());
    case 'select':
      return formatValue(getSelectedLabels(element).join(', '));
    case 'progress':
    case 'meter':
      return attributes.value === undefined ? undefined : formatValue(`${attributes.value} of ${attributes.max ?? 1}`);
    default:
      return undefined;
  }
}

function getSelectedLabels(select: MarkupElement): string[] {
  const options = findDescendants(select, 'option');
  const selectedOptions = options.filter(({ attributes }) => attributes.selected !== undefined);
  // A drop-down list with no selection displays its first option.
  const displayedOptions =
    select.attributes.multiple === undefined ? [...options.slice(0, 1), ...selectedOptions].slice(-1) : selectedOptions;
  return displayedOptions.map((option) => option.attributes.label ?? getTextContent(option).trim());
}
