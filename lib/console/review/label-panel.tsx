import type { JSX } from 'preact';
import { useRef } from 'preact/hooks';
import type { Result } from '../../client/index.ts';
import { useInputDelay } from '../hooks/use-input-delay.ts';
import { useRetainedState } from '../hooks/use-retained-state.ts';
import { CommentInput, TextField } from '../parts/fields.tsx';
import { Form } from '../parts/form.tsx';
import { ShortcutButton } from './shortcut-button.tsx';
import { useShortcuts } from './use-shortcuts.ts';

export const MAX_DIGIT_SHORTCUTS = 9;

interface Props {
  selectedRunId?: string;
  /** Undefined until the selected run has loaded. */
  run?: Result;
  /** The label options for a run without `validLabels`. */
  knownLabels: string[];
  isBusy: boolean;
  onLabel(run: Result, label: string, comment: string): void;
  /** Moves the focus out of a text field, which enables the shortcuts. */
  blurField(): void;
}

/** Stays mounted across runs, and retains its options while a run loads, so that no control moves or loses focus. */
export function LabelPanel({ selectedRunId, run, knownLabels, isBusy, onLabel, blurField }: Props): JSX.Element {
  const [draft, updateDraft] = useRetainedState(`review/${selectedRunId}`, () => ({ comment: '', label: '' }));
  const isReady = useInputDelay(run?.runId);
  const labelOptionsRef = useRef({ labels: knownLabels, acceptsAnyLabel: false });
  if (run) labelOptionsRef.current = { labels: run.validLabels ?? knownLabels, acceptsAnyLabel: !run.validLabels };
  const { labels, acceptsAnyLabel } = labelOptionsRef.current;

  const isEnabled = run !== undefined && isReady && !isBusy;
  function submitLabel(label: string): void {
    if (isEnabled && label.trim()) onLabel(run, label, draft.comment);
  }
  const panelRef = useRef<HTMLDivElement>(null);
  // A field takes the focus even while the run loads. Otherwise, the typed text would act as shortcuts.
  const focusField = (formClass: string): void =>
    panelRef.current?.querySelector<HTMLElement>(`.${formClass} input`)?.focus();
  useShortcuts({ c: () => focusField('review-comment'), l: () => focusField('review-other'), escape: blurField });

  return (
    <div class="stack" ref={panelRef}>
      <Form label="Comment" class="review-comment" onSubmit={blurField}>
        <div class="shortcut-field">
          <kbd>c</kbd>
          <CommentInput
            label="Reason"
            placeholder="Reason, sent with the label"
            value={draft.comment}
            onChange={(comment) => updateDraft({ comment })}
          />
        </div>
        <p class="metadata">
          <kbd>Enter</kbd> or <kbd>Esc</kbd> leaves the field. <kbd>↓</kbd> scrolls.
        </p>
      </Form>
      <div class="label-choices">
        <ShortcutButton
          shortcut="a"
          class="primary"
          isEnabled={isEnabled && Boolean(run.verdict)}
          onActivate={() => submitLabel(run?.verdict ?? '')}
        >
          Agree{run?.verdict && `: ${run.verdict}`}
        </ShortcutButton>
        {labels.map((label, index) => (
          <ShortcutButton
            key={label}
            shortcut={index < MAX_DIGIT_SHORTCUTS ? String(index + 1) : undefined}
            isEnabled={isEnabled}
            onActivate={() => submitLabel(label)}
          >
            {label}
          </ShortcutButton>
        ))}
      </div>
      {(acceptsAnyLabel || labels.length > MAX_DIGIT_SHORTCUTS) && (
        <Form
          label="Type a label"
          class="review-other"
          onSubmit={() => {
            submitLabel(draft.label);
            blurField();
          }}
        >
          <div class="shortcut-field">
            <kbd>l</kbd>
            <TextField
              label="Another label"
              placeholder="Type it, and press Enter"
              suggestions={labels}
              value={draft.label}
              onChange={(label) => updateDraft({ label })}
            />
          </div>
        </Form>
      )}
    </div>
  );
}
