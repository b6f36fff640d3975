import type { ComponentChildren, JSX } from 'preact';
import { useId } from 'preact/hooks';
import { MAX_COMMENT_CHARS } from '../../api/contract/limits.ts';

interface Props<T> {
  label: string;
  value: T;
  onChange(value: T): void;
}

interface TextFieldProps extends Props<string> {
  /** If set, renders a monospace text area for JSON. */
  rows?: number;
  placeholder?: string;
  suggestions?: string[];
}

export function TextField({ label, value, onChange, rows, placeholder, suggestions }: TextFieldProps): JSX.Element {
  const id = useId();
  const commonProps = {
    id,
    value,
    placeholder,
    spellcheck: false,
    autocapitalize: 'off',
    onInput: (event: { currentTarget: { value: string } }) => onChange(event.currentTarget.value),
  } as const;
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {rows ? (
        <textarea class="mono" rows={rows} {...commonProps} />
      ) : (
        <input type="text" list={suggestions && `${id}-list`} {...commonProps} />
      )}
      {suggestions && (
        <datalist id={`${id}-list`}>
          {suggestions.map((suggestion) => (
            <option key={suggestion} value={suggestion} />
          ))}
        </datalist>
      )}
    </div>
  );
}

export function Select({
  label,
  value,
  onChange,
  children,
}: Props<string> & { children: ComponentChildren }): JSX.Element {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <select id={id} value={value} onChange={(event) => onChange(event.currentTarget.value)}>
        {children}
      </select>
    </div>
  );
}

/** `isForced` is set if the stage makes every run a dry run. */
export function DryRunCheckbox({
  value,
  onChange,
  isForced,
}: Omit<Props<boolean>, 'label'> & { isForced?: boolean }): JSX.Element {
  return (
    <label class="check">
      <input
        type="checkbox"
        checked={isForced || value}
        disabled={isForced}
        onChange={(event) => onChange(event.currentTarget.checked)}
      />
      Dry run <span class="muted">Writes are recorded, not executed</span>
    </label>
  );
}

export function CommentInput({
  label,
  placeholder,
  isDisabled,
  value,
  onChange,
}: {
  label: string;
  placeholder: string;
  isDisabled?: boolean;
  value: string;
  onChange(value: string): void;
}): JSX.Element {
  return (
    <input
      type="text"
      class="grow"
      aria-label={label}
      placeholder={placeholder}
      disabled={isDisabled}
      maxLength={MAX_COMMENT_CHARS}
      value={value}
      onInput={(event) => onChange(event.currentTarget.value)}
    />
  );
}
