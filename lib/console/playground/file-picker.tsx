import type { JSX } from 'preact';
import { formatByteSize } from '../format.ts';
import { Icon } from '../parts/icon.tsx';
import { SingleClickButton } from '../parts/single-click-button.tsx';
import { CHARSET_NAMES, copyWithCharset, DEFAULT_CHARSET, findCharset, isTextFile } from './attachments.ts';

interface Props {
  files: File[];
  onChange(files: File[]): void;
}

export function AttachButton({ label, files, onChange }: Props & { label: string }): JSX.Element {
  function addFiles({ currentTarget: input }: { currentTarget: HTMLInputElement }): void {
    onChange([...files, ...Array.from(input.files ?? [])]);
    input.value = '';
  }
  return (
    <label class="button">
      <Icon name="file" />
      {label}
      <input type="file" class="visually-hidden" multiple onChange={addFiles} />
    </label>
  );
}

export function AttachedFiles({ files, onChange }: Props): JSX.Element {
  return (
    <>
      {files.map((file, index) => (
        // The index is the key, so that the menu keeps its focus when a new charset replaces the file.
        <div class="attachment" key={index}>
          <span class="truncate" title={file.name}>
            {file.name}
          </span>
          <span class="muted">{formatByteSize(file.size)}</span>
          {isTextFile(file) && (
            <select
              aria-label={`Charset of ${file.name}`}
              value={findCharset(file) ?? DEFAULT_CHARSET}
              onChange={({ currentTarget }) => onChange(files.with(index, copyWithCharset(file, currentTarget.value)))}
            >
              {Object.entries(CHARSET_NAMES).map(([charset, name]) => (
                <option key={charset} value={charset}>
                  {name}
                </option>
              ))}
            </select>
          )}
          <SingleClickButton
            class="borderless square"
            aria-label={`Remove ${file.name}`}
            onClick={() => onChange(files.toSpliced(index, 1))}
          >
            <Icon name="cross" />
          </SingleClickButton>
        </div>
      ))}
    </>
  );
}
