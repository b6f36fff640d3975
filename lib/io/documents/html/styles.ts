import type { ScriptPosition } from '../markup/notation.ts';
import { findDescendants, getTextContent, type MarkupElement } from '../markup/tree.ts';

export interface ElementStyle {
  script?: ScriptPosition;
  hasStrikethrough?: boolean;
  font?: string;
  display?: string;
}

const ELEMENT_STYLES = new Map<string, ElementStyle>([
  ['sup', { script: 'superscript' }],
  ['sub', { script: 'subscript' }],
  ...['s', 'del', 'strike'].map((name): [string, ElementStyle] => [name, { hasStrikethrough: true }]),
]);

/** Resolves an element's own style from its name, the page's single-class rules and its `style` attribute. */
export class StyleResolver {
  /** Styles by selector, such as `.price` or `span.price`. */
  readonly #rules = new Map<string, ElementStyle>();

  constructor(root: MarkupElement) {
    const css = findDescendants(root, 'style').map(getTextContent).join('\n');
    for (const rule of css.replace(/\/\*[\s\S]*?(\*\/|$)|<!--|-->/g, '').split('}')) {
      const [selectors = '', declarations = ''] = rule.split('{');
      const style = parseDeclarations(declarations);
      // Media queries and scripts usually override a rule that hides an element.
      if (style.display === 'none') delete style.display;
      for (const selector of selectors.split(',').map((text) => text.trim())) {
        if (/^\w*\.[\w-]+$/.test(selector)) this.#rules.set(selector, { ...this.#rules.get(selector), ...style });
      }
    }
  }

  getStyle({ name, attributes }: MarkupElement): ElementStyle {
    const style = { ...ELEMENT_STYLES.get(name) };
    if (name === 'font' && attributes.face) style.font = getFirstFont(attributes.face);
    if (attributes.hidden !== undefined) style.display = 'none';
    for (const className of attributes.class?.split(/\s+/) ?? []) {
      Object.assign(style, this.#rules.get(`.${className}`), this.#rules.get(`${name}.${className}`));
    }
    return attributes.style ? Object.assign(style, parseDeclarations(attributes.style)) : style;
  }
}

function parseDeclarations(declarations: string): ElementStyle {
  const style: ElementStyle = {};
  for (const declaration of declarations.toLowerCase().split(';')) {
    const [property = '', value = ''] = declaration.split(/[:!]/).map((text) => text.trim());
    if (property === 'vertical-align' && value === 'super') style.script = 'superscript';
    if (property === 'vertical-align' && value === 'sub') style.script = 'subscript';
    if (property.startsWith('text-decoration') && value.includes('line-through')) style.hasStrikethrough = true;
    if (property === 'font-family') style.font = getFirstFont(value);
    if (property === 'display') style.display ??= value;
    if (property === 'visibility' && value === 'hidden') style.display = 'none';
  }
  return style;
}

function getFirstFont(fontList: string): string {
  return fontList.replace(/,.*|["']/gs, '').trim();
}
