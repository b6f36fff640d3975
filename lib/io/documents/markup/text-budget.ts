import { checkTextLength } from '../document.ts';

/** Counts a document's output characters. Merged cells, links and list markers can repeat a long string. */
export class TextBudget {
  #charCount = 0;

  /** Returns `text`. Throws once the total character count exceeds `MAX_TEXT_CHARS`. */
  consume(text: string): string {
    this.#charCount += text.length;
    checkTextLength(this.#charCount);
    return text;
  }
}
