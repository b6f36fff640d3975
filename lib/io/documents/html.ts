import { Parser } from 'htmlparser2';
import { type ExtractedDocument, UnsupportedContentError } from './document.ts';
import { HtmlRenderer } from './html/renderer.ts';
import {
  type ElementReducer,
  findDescendants,
  getTextContent,
  type MarkupElement,
  TreeBuilder,
} from './markup/tree.ts';

const MAX_DEPTH = 500;
const NON_CONTENT_ELEMENTS = new Set(['script', 'template']);
const BOILERPLATE_ELEMENTS = new Set(['nav', 'noscript', 'iframe', 'dialog']);
const BOILERPLATE_ROLES = new Set<string | undefined>(['navigation', 'banner', 'contentinfo']);
/** Inside an article, these elements contain its byline, warnings and footnotes. Elsewhere they are boilerplate. */
const PERIPHERAL_ELEMENTS = new Set(['header', 'aside', 'footer']);

/** Returns all text of `html`. Nothing is removed as boilerplate, because a user attached the file deliberately. */
export function readHtml(html: string): ExtractedDocument {
  const root = parseHtml(html, ({ name }) => (NON_CONTENT_ELEMENTS.has(name) ? '' : undefined));
  return { text: new HtmlRenderer(root).renderText(root), title: findTitle(root) };
}

/**
 * Returns the main content of the page at `url`, with absolute links. Throws `UnsupportedContentError` if the page
 * exceeds a limit.
 */
export function readWebPage(html: string, url: string): ExtractedDocument {
  const root = parseHtml(html, (element, ancestors) =>
    NON_CONTENT_ELEMENTS.has(element.name) || isBoilerplate(element, ancestors) ? '' : undefined,
  );
  const [mainElement = root] = findDescendants(root, isMain);
  return { text: new HtmlRenderer(root, url).renderText(mainElement), title: findTitle(root) };
}

function parseHtml(html: string, reduceElement: ElementReducer): MarkupElement {
  const builder = new TreeBuilder(reduceElement);
  new Parser({
    onopentag(name, attributes) {
      builder.openElement(name, attributes);
      // The depth is limited because `HtmlRenderer` is recursive.
      if (builder.depth > MAX_DEPTH)
        throw new UnsupportedContentError(`it nests more than ${MAX_DEPTH} elements deep.`);
    },
    ontext: (text) => builder.appendNode(text),
    // A tag that is truncated by the end of the input is closed without having been opened.
    onclosetag: () => void (builder.depth > 0 && builder.closeElement()),
  }).end(html);
  return builder.root;
}

function findTitle(root: MarkupElement): string | undefined {
  const candidates = findDescendants(root, ({ name }) => name === 'title' || name === 'svg');
  const title = candidates.find(({ name }) => name === 'title');
  return getTextContent(title).replace(/\s+/g, ' ').trim() || undefined;
}

function isMain({ name, attributes }: MarkupElement): boolean {
  return name === 'main' || attributes.role === 'main';
}

function isBoilerplate({ name, attributes }: MarkupElement, ancestors: readonly MarkupElement[]): boolean {
  if (BOILERPLATE_ELEMENTS.has(name) || BOILERPLATE_ROLES.has(attributes.role)) return true;
  if (attributes['aria-hidden'] === 'true' || (attributes.hidden ?? 'until-found') !== 'until-found') return true;
  if (!PERIPHERAL_ELEMENTS.has(name)) return false;
  if (name === 'header') return ancestors.at(-1)?.name === 'body';
  return !ancestors.some((ancestor) => isMain(ancestor) || /^(article|blockquote|figure)$/.test(ancestor.name));
}
