import type { JSX } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { Json } from '../../core/util/json.ts';
import { formatDateTime, formatIndentedJson, formatInteger, formatRelativeTime } from '../format.ts';
import { Icon } from './icon.tsx';

const INITIAL_CHARS = 3000;
const EXPANSION_CHARS = 100_000;

/** Text layout is slow, so a long `text` is rendered incrementally, on request. */
export function LongText({ text, initialChars = INITIAL_CHARS }: { text: string; initialChars?: number }): JSX.Element {
  const [expansionCount, setExpansionCount] = useState(0);
  const remainingChars = text.length - initialChars - expansionCount * EXPANSION_CHARS;
  return (
    <div class="text">
      {text.slice(0, initialChars + expansionCount * EXPANSION_CHARS)}
      {remainingChars > 0 && (
        <button type="button" class="link more" onClick={() => setExpansionCount(expansionCount + 1)}>
          Show more ({formatInteger(remainingChars)} characters left)
        </button>
      )}
    </div>
  );
}

/** Renders the end of a reply in progress, where new text arrives. */
export function DraftText({ text }: { text: string }): JSX.Element {
  return <div class="text draft">{text.length > INITIAL_CHARS ? `…${text.slice(-INITIAL_CHARS)}` : text}</div>;
}

/** With `isUntruncated`, no part of `value` is hidden behind a button or a scroll bar. */
export function CodeBlock({
  label,
  value,
  isUntruncated,
}: {
  label: string;
  value: Json;
  isUntruncated?: boolean;
}): JSX.Element {
  const text = useMemo(() => (typeof value === 'string' ? value : formatIndentedJson(value)), [value]);
  return (
    <figure class={isUntruncated ? 'code untruncated' : 'code'}>
      <figcaption>
        {label}
        <CopyButton text={text} label={label} />
      </figcaption>
      <div class="code-body">
        <LongText text={text} initialChars={isUntruncated ? text.length : undefined} />
      </div>
    </figure>
  );
}

export function CopyButton({ text, label }: { text: string; label: string }): JSX.Element {
  const [isCopied, setCopied] = useState(false);
  return (
    <button
      type="button"
      class="borderless square"
      aria-label={`${isCopied ? 'Copied' : 'Copy'}: ${label}`}
      title="Copy"
      onClick={() => navigator.clipboard.writeText(text).then(() => setCopied(true))}
      onBlur={() => setCopied(false)}
    >
      <Icon name={isCopied ? 'check' : 'copy'} />
    </button>
  );
}

export function RelativeTime({ timestamp }: { timestamp: string }): JSX.Element {
  return (
    <time dateTime={timestamp} title={formatDateTime(timestamp)}>
      {formatRelativeTime(timestamp)}
    </time>
  );
}
