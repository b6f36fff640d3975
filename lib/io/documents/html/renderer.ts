import { formatListNumber, getIndentWidth } from '../markup/list-number.ts';
import { formatLabelledText, formatScript, formatStrikethrough, transformTrimmedText } from '../markup/notation.ts';
import { decodeSymbols } from '../markup/symbol-fonts.ts';
import { formatCellText, TableFormatter } from '../markup/table.ts';
import { TextBudget } from '../markup/text-budget.ts';
import {
  findDescendants,
  getTextContent,
  isElement,
  type MarkupElement,
  type MarkupNode,
  toInteger,
} from '../markup/tree.ts';
import { formatFormControl } from './form-controls.ts';
import { formatMathMl } from './mathml.ts';
import { StyleResolver } from './styles.ts';

// Until `resolveWhitespace` runs, adjacent spaces and boundaries can collapse; `\n` and FIXED_SPACE cannot.
const LINE_BOUNDARY = '\v';
const PARAGRAPH_BOUNDARY = '\f';
const FIXED_SPACE = '\u00a0';

const createBoundaryEntries = (names: string, boundary: string): [string, string][] =>
  names.split(' ').map((name) => [name, boundary]);

/** The separator between an element and its surrounding text, by element name. */
const BOUNDARY_BY_ELEMENT = new Map([
  ...createBoundaryEntries('p h1 h2 h3 h4 h5 h6 pre blockquote table dl figure hr', PARAGRAPH_BOUNDARY),
  ...createBoundaryEntries(
    'div section article main header footer aside nav address center hgroup search',
    LINE_BOUNDARY,
  ),
  ...createBoundaryEntries('ul ol menu dir li dt dd tr caption figcaption', LINE_BOUNDARY),
  ...createBoundaryEntries('form fieldset legend details summary dialog noscript', LINE_BOUNDARY),
  ...createBoundaryEntries('td th button label output option svg text iframe object', ' '),
]);

/** The state that an element passes to its descendants. */
interface RenderContext {
  isPreformatted?: boolean;
  font?: string | undefined;
  list?: { level: number; style: string | undefined; nextNumber: number; step: number };
  table?: TableFormatter;
}

/** Converts HTML elements to plain text. */
export class HtmlRenderer {
  readonly #budget = new TextBudget();
  readonly #styles: StyleResolver;
  readonly #baseUrl: string | undefined;

  /** Relative links are resolved against the `<base>` in `root` and `pageUrl`, or else left unchanged. */
  constructor(root: MarkupElement, pageUrl?: string) {
    this.#styles = new StyleResolver(root);
    this.#baseUrl = URL.parse(findDescendants(root, 'base')[0]?.attributes.href ?? '', pageUrl)?.href ?? pageUrl;
  }

  renderText(element: MarkupElement): string {
    return resolveWhitespace(this.#renderNode(element, {})).trim();
  }

  #renderNode(node: MarkupNode, parentContext: RenderContext): string {
    if (!isElement(node)) {
      const text = decodeSymbols(node, parentContext.font);
      return parentContext.isPreformatted
        ? text.replaceAll(' ', FIXED_SPACE).replace(/\r\n?/g, '\n')
        : collapseSpaces(text);
    }
    const footnoteLabel = findFootnoteLabel(node);
    if (footnoteLabel) return `[${footnoteLabel}]`;
    const { script, hasStrikethrough, font, display = '' } = this.#styles.getStyle(node);
    let text = this.#renderElement(node, font ? { ...parentContext, font } : parentContext, /flex|grid/.test(display));
    if (script) text = formatScript(text, script);
    if (hasStrikethrough) text = formatStrikethrough(text);
    if (display === 'none') text = formatLabelledText(text, 'hidden');
    const boundary = BOUNDARY_BY_ELEMENT.get(node.name) ?? getDisplayBoundary(display);
    return boundary + text + boundary;
  }

  #renderChildren({ children }: MarkupElement, context: RenderContext, shouldSeparateChildren = false): string {
    let text = '';
    for (const child of children) {
      const childText = this.#renderNode(child, context);
      text += shouldSeparateChildren && isElement(child) ? ` ${childText} ` : childText;
    }
    return text;
  }

  #renderElement(element: MarkupElement, context: RenderContext, shouldSeparateChildren: boolean): string {
    const { name, attributes } = element;
    const renderChildren = (overrides?: RenderContext): string =>
      this.#renderChildren(element, overrides ? { ...context, ...overrides } : context, shouldSeparateChildren);
    switch (name) {
      case 'style':
      case 'title':
      case 'datalist':
      case 'rp':
        return '';
      case 'br':
        return '\n';
      case 'pre':
        return renderChildren({ isPreformatted: true });
      case 'q':
        return `“${renderChildren()}”`;
      case 'rt':
        return `(${renderChildren()})`;
      case 'ins':
        return formatLabelledText(renderChildren(), 'inserted');
      case 'img':
        return formatImage(attributes.alt);
      case 'svg':
        return (
          formatImage(attributes['aria-label'] ?? getTextContent(findDescendants(element, 'title')[0])) +
          renderChildren()
        );
      case 'math':
        return ` ${formatMathMl(element)} `;
      case 'a':
        return this.#renderLink(renderChildren(), attributes.href?.trim());
      case 'dt':
        return transformTrimmedText(renderChildren(), (term) => (/[:：?]$/.test(term) ? term : `${term}:`));
      case 'ul':
      case 'ol':
      case 'menu':
        return renderChildren({ list: createList(element, context) });
      case 'li':
        return generateListMarker(element, context) + renderChildren().trimStart();
      // A row span ends with its row group.
      case 'table':
      case 'thead':
      case 'tbody':
      case 'tfoot':
        return renderChildren({ table: new TableFormatter(this.#budget) });
      case 'tr':
        return this.#renderRow(element, context);
      default: {
        const controlText = formatFormControl(element);
        return controlText === undefined ? renderChildren() : controlText && ` ${collapseSpaces(controlText)} `;
      }
    }
  }

  #renderLink(text: string, href: string | undefined): string {
    if (!href || /^(#|javascript:|data:)/i.test(href)) return text;
    const url = this.#budget.consume(URL.parse(href, this.#baseUrl)?.href ?? collapseSpaces(href));
    if (!text.trim()) return `${text} (${url}) `;
    return transformTrimmedText(text, (label) => (label === url ? label : `${label} (${url})`));
  }

  #renderRow(row: MarkupElement, context: RenderContext): string {
    // Malformed pages wrap cells in other elements, or put text between them.
    const isCell = ({ name }: MarkupElement): boolean => name === 'td' || name === 'th';
    const nodes = row.children.flatMap((node): MarkupNode[] => {
      if (!isElement(node)) return node.trim() ? [node] : [];
      return isCell(node) || !node.children.some((child) => isElement(child) && isCell(child)) ? [node] : node.children;
    });
    const cells = [];
    let textOutsideCells = '';
    for (const node of nodes) {
      const text = this.#renderNode(node, context);
      if (isElement(node) && isCell(node)) {
        const resolvedText = resolveWhitespace(text);
        // A row of one cell is page layout, which can contain a whole article.
        const shouldKeepLines =
          resolvedText.trim().includes('\n') && (nodes.length === 1 || findDescendants(node, 'pre').length > 0);
        const rowSpan = toInteger(node.attributes.rowspan);
        cells.push({
          text: shouldKeepLines
            ? `\n${resolvedText.trim()}\n`.replaceAll(' ', FIXED_SPACE)
            : formatCellText(resolvedText),
          columnSpan: toInteger(node.attributes.colspan),
          rowSpan: rowSpan === 0 ? Number.POSITIVE_INFINITY : rowSpan,
        });
      } else textOutsideCells += text;
    }
    return textOutsideCells + LINE_BOUNDARY + (context.table ?? new TableFormatter(this.#budget)).formatRow(cells);
  }
}

function createList(element: MarkupElement, { list: parentList }: RenderContext): NonNullable<RenderContext['list']> {
  const { start, type = '1', reversed } = element.attributes;
  const isReversed = reversed !== undefined;
  return {
    level: parentList ? parentList.level + 1 : 0,
    style: element.name === 'ol' ? type : undefined,
    nextNumber: toInteger(start) ?? (isReversed ? findDescendants(element, 'li').length : 1),
    step: isReversed ? -1 : 1,
  };
}

/** Returns the marker of a list item, and advances `list.nextNumber`. */
function generateListMarker({ attributes }: MarkupElement, { list }: RenderContext): string {
  const indent = FIXED_SPACE.repeat(getIndentWidth(list?.level ?? 0));
  if (list?.style === undefined) return `${indent}- `;
  const number = toInteger(attributes.value) ?? list.nextNumber;
  list.nextNumber = number + list.step;
  return `${indent}${formatListNumber(number, attributes.type ?? list.style)}. `;
}

/** A superscript that contains only a same-page link is a footnote reference, not an exponent. */
function findFootnoteLabel(element: MarkupElement): string | undefined {
  const [child, sibling] = element.children;
  if (!child || sibling || !isElement(child)) return undefined;
  const [link, superscript] = element.name === 'a' ? [element, child] : [child, element];
  if (superscript.name !== 'sup' || !link.attributes.href?.startsWith('#')) return undefined;
  return collapseSpaces(getTextContent(child)).replace(/[[\]]/g, '').trim();
}

function formatImage(description = ''): string {
  return formatLabelledText(collapseSpaces(description), 'image');
}

function getDisplayBoundary(display: string): string {
  if (/^(block|flex|grid|list-item|table|table-row)$/.test(display)) return LINE_BOUNDARY;
  return display === 'table-cell' ? ' ' : '';
}

function collapseSpaces(text: string): string {
  return text.replace(/[ \t\n\r\v\f]+/g, ' ');
}

function resolveWhitespace(text: string): string {
  return text
    .replace(/[ \n\v\f]{2,}|[\v\f]/g, (whitespace) => {
      const boundaryLineCount = whitespace.includes(PARAGRAPH_BOUNDARY)
        ? 2
        : Number(whitespace.includes(LINE_BOUNDARY));
      return '\n'.repeat(Math.max(boundaryLineCount, whitespace.split('\n').length - 1)) || ' ';
    })
    .replaceAll(FIXED_SPACE, ' ');
}
