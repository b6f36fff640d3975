import type { ComponentChildren, JSX } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { AgentInfo } from '../../client/index.ts';
import { type AsyncAction, useAction } from '../hooks/use-action.ts';
import { Form, SubmitError } from '../parts/form.tsx';
import { Icon } from '../parts/icon.tsx';

interface Props {
  submitLabel: string;
  action: AsyncAction;
  /** Returns false if the user aborts. */
  startRun(): Promise<boolean>;
  fields: ComponentChildren;
  /** Rendered below the button, so that an edit to the agent's file can resize it without moving the button. */
  footer?: ComponentChildren;
  /** Puts the outcome before the form, as for a chat. */
  isOutcomeFirst?: boolean;
  children: ComponentChildren;
}

/** An action that starts a run of `agent`. Its error is cleared when the agent's file becomes valid again. */
export function useStartAction({ definitionError }: AgentInfo): AsyncAction {
  const action = useAction();
  useEffect(() => {
    if (!definitionError && action.error) action.runAction(async () => {});
  }, [definitionError]);
  return action;
}

/** A form that starts a run, with the outcome beside it, or below it on a narrow screen. */
export function RunPanel({
  submitLabel,
  action: { runAction, isBusy, error },
  startRun,
  fields,
  footer,
  isOutcomeFirst,
  children,
}: Props): JSX.Element {
  const outcomeRef = useRef<HTMLElement>(null);
  // An edit to the agent's file must not move the form, so the order is fixed, and so is the height of a removed chat.
  const [wasOutcomeFirst] = useState(isOutcomeFirst);
  const outcomeStyle =
    wasOutcomeFirst && !isOutcomeFirst
      ? { height: `${outcomeRef.current?.getBoundingClientRect().height}px`, overflowY: 'auto' }
      : undefined;
  async function startRunAndScroll(): Promise<void> {
    if (!(await startRun())) return;
    const { top = 0 } = outcomeRef.current?.getBoundingClientRect() ?? {};
    if (top < 0 || top > innerHeight / 2) outcomeRef.current?.scrollIntoView();
  }
  const form = (
    <Form key="form" label={submitLabel} class="card" onSubmit={() => runAction(startRunAndScroll)}>
      {fields}
      <button type="submit" class="primary" title="Ctrl+Enter" aria-disabled={isBusy}>
        <Icon name={isBusy ? 'busy' : 'play'} />
        {submitLabel}
      </button>
      <SubmitError error={error} />
      {footer}
    </Form>
  );
  const outcome = (
    <section key="outcome" class="stack outcome" aria-label="Outcome" style={outcomeStyle} ref={outcomeRef}>
      {children}
    </section>
  );
  return <div class="run-panel">{wasOutcomeFirst ? [outcome, form] : [form, outcome]}</div>;
}
