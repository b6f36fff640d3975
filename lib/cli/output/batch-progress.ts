import { printStderr } from './terminal.ts';

const PROGRESS_BAR_WIDTH = 24;
const CLEAR_LINE = '\r\x1b[K';

/** Draws a progress bar if stderr is a terminal, and turns the first Ctrl-C into {@link stopSignal}. */
export class BatchProgress implements Disposable {
  readonly #totalCount: number;
  readonly #pluralItemNoun: string;
  readonly #stopController = new AbortController();
  #completedCount = 0;
  #failedCount = 0;

  constructor(totalCount: number, pluralItemNoun: string) {
    this.#totalCount = totalCount;
    this.#pluralItemNoun = pluralItemNoun;
    process.once('SIGINT', this.#requestStop);
    this.#renderBar();
  }

  get stopSignal(): AbortSignal {
    return this.#stopController.signal;
  }

  recordItem(hasFailed: boolean): void {
    this.#completedCount++;
    if (hasFailed) this.#failedCount++;
    this.#renderBar();
  }

  [Symbol.dispose](): void {
    process.off('SIGINT', this.#requestStop);
    writeStatusLine('');
  }

  readonly #requestStop = (): void => {
    printStderr([
      'yellow',
      `\nStopping after the running ${this.#pluralItemNoun} end. Press Ctrl-C again to abort them.`,
    ]);
    this.#stopController.abort();
  };

  #renderBar(): void {
    const filledWidth = Math.floor((this.#completedCount / this.#totalCount) * PROGRESS_BAR_WIDTH);
    const bar = '█'.repeat(filledWidth).padEnd(PROGRESS_BAR_WIDTH, '░');
    const failedText = this.#failedCount > 0 ? `, ${this.#failedCount} failed` : '';
    writeStatusLine(`${bar} ${this.#completedCount}/${this.#totalCount}${failedText}`);
  }
}

function writeStatusLine(text: string): void {
  if (process.stderr.isTTY) process.stderr.write(CLEAR_LINE + text);
}
