import type { JSX } from 'preact';
import { useLayoutEffect, useState } from 'preact/hooks';
import type { AgentInfo } from '../../client/index.ts';
import { buildHref } from '../route.ts';
import { Select, TextField } from './fields.tsx';
import { Form } from './form.tsx';

/** The non-empty query parameters of a page. The API validates them. */
export type Filter = Record<string, string>;

export interface FilterField {
  name: string;
  label: string;
  /** If set, the field is a select. */
  options?: [value: string, label: string][];
  /** The name of a field that is emptied when this one changes. */
  dependentFieldName?: string;
  placeholder?: string;
  suggestions?: string[];
}

export const ENTITY_FIELD: FilterField = { name: 'entity', label: 'Entity', placeholder: 'IP, host, user, ID' };
export const TENANT_FIELD: FilterField = { name: 'tenant', label: 'Tenant' };
export const TIME_FIELDS: FilterField[] = [
  { name: 'since', label: 'Since', placeholder: '7d or a date', suggestions: ['1h', '24h', '7d', '30d'] },
  { name: 'until', label: 'Until', placeholder: 'YYYY-MM-DD' },
];

export function createAgentField(agents: AgentInfo[] = []): FilterField {
  const names = agents.map(({ name }) => name).sort();
  return {
    name: 'agent',
    label: 'Agent or workflow',
    options: [['', 'All'], ...names.map((name): [string, string] => [name, name])],
  };
}

export function readFilter(query: URLSearchParams, fields: FilterField[]): Filter {
  return Object.fromEntries([...query].filter(([key, value]) => value && fields.some(({ name }) => name === key)));
}

interface Props {
  /** The first path segment of the page, whose URL stores the filter. */
  section: string;
  /** The form's accessible name, which must be unique on the page. */
  label?: string;
  fields: FilterField[];
  filter: Filter;
}

/** A select applies the form at once. A text field applies it on Enter, because a search may scan many runs. */
export function FilterForm({ section, label = 'Filters', fields, filter }: Props): JSX.Element {
  const [draft, setDraft] = useState(filter);
  useLayoutEffect(() => setDraft(filter), [buildHref([section], filter)]);
  function applyFilter(values: Filter): void {
    setDraft(values);
    const trimmedValues = Object.fromEntries(Object.entries(values).map(([name, value]) => [name, value.trim()]));
    location.replace(buildHref([section], trimmedValues));
  }
  return (
    <Form label={label} class="filters" onSubmit={() => applyFilter(draft)}>
      {fields.map(({ name, dependentFieldName = name, options, ...fieldProps }) => {
        const value = draft[name] ?? '';
        const buildNextFilter = (nextValue: string): Filter => ({
          ...draft,
          [dependentFieldName]: '',
          [name]: nextValue,
        });
        return options ? (
          <Select
            key={fieldProps.label}
            {...fieldProps}
            value={value}
            onChange={(selectedValue) => applyFilter(buildNextFilter(selectedValue))}
          >
            {/* The URL may have a value that `options` lacks, such as a deleted agent. */}
            {[...new Map([...options, [value, new Map(options).get(value) ?? value]])].map(([optionValue, text]) => (
              <option key={optionValue} value={optionValue}>
                {text}
              </option>
            ))}
          </Select>
        ) : (
          <TextField
            key={fieldProps.label}
            {...fieldProps}
            value={value}
            onChange={(text) => setDraft(buildNextFilter(text))}
          />
        );
      })}
      {fields.some(({ options }) => !options) && <button type="submit">Apply</button>}
    </Form>
  );
}
