import type { JSX } from 'preact';
import { useAction } from '../hooks/use-action.ts';
import { uploadFiles } from '../playground/attachments.ts';
import { MessageForm } from '../playground/message-form.tsx';
import { sendOnce } from '../playground/send-once.ts';
import { canRequest, describeRequiredPermission } from '../user.ts';

interface Props {
  runId: string;
  /** Undefined while the run cannot accept a message. The user can still type one. */
  sendMessage?(text: string, attachments: string[] | undefined, idempotencyKey: string): Promise<void>;
}

/** The form for a message to the interactive run `runId`. */
export function Composer({ runId, sendMessage }: Props): JSX.Element {
  const formId = `message:${runId}`;
  const action = useAction();
  async function submitMessage(text: string, files: File[]): Promise<boolean> {
    await sendOnce(formId, [text, ...files], async (idempotencyKey) =>
      sendMessage?.(text, await uploadFiles(files, idempotencyKey), idempotencyKey),
    );
    return true;
  }
  if (!canRequest('sendMessage'))
    return <p class="muted">{describeRequiredPermission('Sending a message', 'sendMessage')}</p>;
  return <MessageForm formId={formId} action={action} sendMessage={sendMessage && submitMessage} />;
}
