import type { JSX } from 'preact';
import type { AsyncAction } from '../hooks/use-action.ts';
import { useRetainedState } from '../hooks/use-retained-state.ts';
import { Form, SubmitError } from '../parts/form.tsx';
import { canRequest } from '../user.ts';
import { AttachButton, AttachedFiles } from './file-picker.tsx';
import { clearUnacknowledgedRequest } from './send-once.ts';

interface Props {
  /** Identifies the draft, and the request in `sendOnce`. */
  formId: string;
  action: AsyncAction;
  /** Undefined while no message can be sent. The user can still type one. It returns false if the user aborts. */
  sendMessage?(text: string, files: File[]): Promise<boolean>;
}

export function MessageForm({ formId, action: { runAction, isBusy, error }, sendMessage }: Props): JSX.Element {
  const [draft, updateDraft] = useRetainedState(formId, () => ({ text: '', files: [] as File[] }));
  const { text, files } = draft;
  function submitMessage(): void {
    if (!sendMessage || !text.trim()) return;
    runAction(async () => {
      if (!(await sendMessage(text, files))) return;
      // The user may have continued to edit the draft during the request.
      updateDraft((latestDraft) => ({
        text: latestDraft.text.startsWith(text) ? latestDraft.text.slice(text.length) : latestDraft.text,
        files: latestDraft.files.filter((file) => !files.includes(file)),
      }));
    });
  }
  function submitMessageOnEnter(event: KeyboardEvent): void {
    if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    submitMessage();
  }
  function editText(editedText: string): void {
    // A message that is typed again is a deliberate repetition.
    if (editedText !== text) clearUnacknowledgedRequest(formId);
    updateDraft({ text: editedText });
  }
  const fileProps = { files, onChange: (changedFiles: File[]) => updateDraft({ files: changedFiles }) };
  return (
    <Form label="Send a message" class="composer" onSubmit={submitMessage}>
      <textarea
        aria-label="Message"
        placeholder="Write a message"
        rows={2}
        value={text}
        onInput={(event) => editText(event.currentTarget.value)}
        onKeyDown={submitMessageOnEnter}
      />
      <div class="row">
        {canRequest('uploadFile') && <AttachButton label="Attach" {...fileProps} />}
        <button type="submit" class="primary" aria-disabled={isBusy || !sendMessage}>
          Send
        </button>
      </div>
      <AttachedFiles {...fileProps} />
      <SubmitError error={error} />
    </Form>
  );
}
