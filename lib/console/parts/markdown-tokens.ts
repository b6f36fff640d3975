import { Lexer, type Token, type TokensList } from 'marked';

const MAX_CHARS = 50_000;
const MAX_DEPTH = 24;
const MAX_TABLE_CELL_COUNT = 20_000;
/** In characters scanned. The lexer may scan the rest of a paragraph once for each delimiter in it. */
const MAX_INLINE_COST = 3_000_000;

/** Throws `RangeError` on input for which `Lexer` would take quadratic time or overflow the stack. */
class BoundedLexer extends Lexer {
  #depth = 0;
  #inlineCost = 0;

  override blockTokens(source: string, tokens?: Token[], isLastParagraphClipped?: boolean): TokensList {
    return this.#lexNested(() => super.blockTokens(source, tokens, isLastParagraphClipped) as TokensList);
  }

  override inlineTokens(source: string, tokens?: Token[]): Token[] {
    this.#inlineCost += source.length * (source.match(/[*_~`<[]/g)?.length ?? 0);
    if (this.#inlineCost > MAX_INLINE_COST) throw new RangeError(`The inline cost exceeds ${MAX_INLINE_COST}.`);
    return this.#lexNested(() => super.inlineTokens(source, tokens));
  }

  #lexNested<T>(lexSource: () => T): T {
    if (++this.#depth > MAX_DEPTH) throw new RangeError(`The nesting depth exceeds ${MAX_DEPTH}.`);
    const tokens = lexSource();
    this.#depth--;
    return tokens;
  }
}

/** Returns undefined if `text` is too long or too complex to parse and render without blocking the page. */
export function parseMarkdown(text: string): Token[] | undefined {
  if (text.length > MAX_CHARS || estimateTableCellCount(text) > MAX_TABLE_CELL_COUNT) return undefined;
  try {
    return new BoundedLexer().lex(text);
  } catch {
    return undefined;
  }
}

/** Returns an upper bound. A short row is padded to the width of its table's header. */
function estimateTableCellCount(text: string): number {
  const lines = text.split(/[\r\n]+/);
  return lines.length * lines.reduce((maxCount, line) => Math.max(maxCount, line.split('|').length - 1), 0);
}
