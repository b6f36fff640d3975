import type { ComponentChildren, JSX } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';

const PENDING_APPROVAL_SELECTOR = '.approval-footer:not(.decided)';
const UNDECIDED_CARD_SELECTOR = `${PENDING_APPROVAL_SELECTOR}, .unknown-write`;
/** Keeps the first line after a card in view. */
const CARD_MARGIN_PX = 40;

interface Props {
  isBusy: boolean;
  /** Changes when the user sends a message or opens a conversation, which scrolls the log to its end. */
  exchangeKey: string;
  children: ComponentChildren;
}

/**
 * An append-only log that scrolls as it grows, except while the pointer is in it. After the user has interacted with
 * it, or it has displayed a card that needs a decision, only the user scrolls it, so that a later card never takes
 * that card's position.
 */
export function ChatLog({ isBusy, exchangeKey, children }: Props): JSX.Element {
  const logRef = useRef<HTMLDivElement>(null);
  const { current: scrollState } = useRef({ isFollowing: true, isPointerInside: false, scrollTop: 0 });
  const [hasContentBelow, setHasContentBelow] = useState(false);

  function updateScroll(change?: Partial<typeof scrollState>): void {
    const log = logRef.current;
    if (!log) return;
    const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 1;
    if (log.scrollTop > scrollState.scrollTop && isAtEnd) scrollState.isFollowing = true;
    if ((log.scrollTop < scrollState.scrollTop && !isAtEnd) || hasVisibleCard(log)) scrollState.isFollowing = false;
    Object.assign(scrollState, change);
    if (scrollState.isFollowing && !scrollState.isPointerInside) scrollToNextApprovalOrEnd(log);
    if (hasVisibleCard(log)) scrollState.isFollowing = false;
    scrollState.scrollTop = log.scrollTop;
    setHasContentBelow(listBottomOffsets(log, ':scope > * > :not(.chat-status)').some((offset) => offset > 0));
  }
  // A pointer that has not moved since the user typed a message is not aimed at the log.
  const startFollowing = (): void => updateScroll({ isFollowing: true, isPointerInside: false });
  const stopFollowing = (): void => updateScroll({ isFollowing: false });

  useLayoutEffect(startFollowing, [exchangeKey]);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => updateScroll());
    observer.observe(logRef.current?.firstElementChild as Element);
    return () => observer.disconnect();
  }, []);
  return (
    <div>
      <div
        class="chat-log"
        ref={logRef}
        role="log"
        aria-label="Conversation"
        aria-busy={isBusy}
        // biome-ignore lint/a11y/noNoninteractiveTabindex: a scrollable element must accept the keyboard's focus.
        tabIndex={0}
        onScroll={() => updateScroll()}
        onPointerDown={stopFollowing}
        onKeyDown={stopFollowing}
        onPointerMove={() => Object.assign(scrollState, { isPointerInside: true })}
        onPointerLeave={() => updateScroll({ isPointerInside: false })}
      >
        <div class="stack">{children}</div>
      </div>
      <button
        type="button"
        class={hasContentBelow ? 'show-latest primary' : 'show-latest borderless'}
        aria-disabled={!hasContentBelow}
        onClick={startFollowing}
      >
        Show the latest
      </button>
    </div>
  );
}

/** Returns the distance in pixels from the bottom of `log` down to the bottom of each match of `selector`. */
function listBottomOffsets(log: Element, selector: string): number[] {
  const { bottom } = log.getBoundingClientRect();
  return [...log.querySelectorAll(selector)].map((element) => element.getBoundingClientRect().bottom - bottom);
}

function hasVisibleCard(log: Element): boolean {
  return listBottomOffsets(log, UNDECIDED_CARD_SELECTOR).some((offset) => offset <= 0 && offset > -log.clientHeight);
}

function scrollToNextApprovalOrEnd(log: Element): void {
  const approvalOffset = listBottomOffsets(log, PENDING_APPROVAL_SELECTOR).find((offset) => offset > 0);
  log.scrollTop += approvalOffset === undefined ? log.scrollHeight : approvalOffset + CARD_MARGIN_PX;
}
