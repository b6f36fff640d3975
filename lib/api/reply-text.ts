import { getMessageText } from '../core/messages/messages.ts';
import { type DeltaBatch, readDeltas } from '../runs/deltas.ts';
import type { Run } from '../runs/log/run.ts';
import type { Stores } from '../runs/stores.ts';
import type { RunEvent } from './contract/types.ts';

/**
 * Emits the text of one run's replies in order: deltas first, if any, then the remaining text of each recorded reply.
 */
export class ReplyTextStream {
  readonly #stores: Stores;
  /** The number of replies that have been sent in full. */
  #sentReplyCount: number;
  /** An earlier connection may have sent text for this many replies, so each needs a `reset` event first. */
  readonly #maybeSentReplyCount: number;
  #sentText = '';
  #wasReset = false;
  #lastBatch?: DeltaBatch;

  constructor(stores: Stores, sentReplyCount: number, maybeSentReplyCount: number) {
    this.#stores = stores;
    this.#sentReplyCount = sentReplyCount;
    this.#maybeSentReplyCount = maybeSentReplyCount;
  }

  /** Emits the unsent text of the first `replyCount` recorded replies. */
  async *emitRecordedReplies(run: Run, replyCount = run.turns.length): AsyncGenerator<RunEvent> {
    for (const { purpose, message } of run.turns.slice(this.#sentReplyCount, replyCount)) {
      yield* this.#emitDeltas(run);
      const fullText = purpose === 'format' ? '' : getMessageText(message);
      if (!fullText.startsWith(this.#sentText) || (!fullText && this.#needsReset())) yield this.#resetText(run);
      yield* this.#emitText(run, fullText.slice(this.#sentText.length));
      this.#sentReplyCount += 1;
      this.#sentText = '';
      this.#wasReset = false;
      this.#lastBatch = undefined;
    }
  }

  /** Emits the unsent text of all recorded replies and of the reply in progress. */
  async *emitAvailableText(run: Run): AsyncGenerator<RunEvent> {
    yield* this.emitRecordedReplies(run);
    if (run.status === 'running') yield* this.#emitDeltas(run);
  }

  async *#emitDeltas(run: Run): AsyncGenerator<RunEvent> {
    if (!run.created.stream) return;
    for await (const batch of readDeltas(this.#stores, run.id, this.#sentReplyCount, this.#lastBatch?.sk)) {
      if (this.#lastBatch && batch.writer !== this.#lastBatch.writer) yield this.#resetText(run);
      this.#lastBatch = batch;
      for (const chunk of batch.pieces) yield* this.#emitText(run, chunk);
    }
  }

  *#emitText(run: Run, text: string): Generator<RunEvent> {
    if (!text) return;
    if (this.#needsReset()) yield this.#resetText(run);
    this.#sentText += text;
    yield { event: 'text', data: { runId: run.id, step: this.#sentReplyCount + 1, text } };
  }

  #needsReset(): boolean {
    return !this.#wasReset && this.#sentReplyCount < this.#maybeSentReplyCount;
  }

  #resetText(run: Run): RunEvent {
    this.#sentText = '';
    this.#wasReset = true;
    return { event: 'reset', data: { runId: run.id, step: this.#sentReplyCount + 1 } };
  }
}
