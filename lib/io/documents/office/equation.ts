import {
  formatFraction,
  formatMatrix,
  formatRoot,
  formatScripts,
  formatStrikethrough,
  normalizeEquation,
} from '../markup/notation.ts';
import { findChild, getChildren, getTextContent, type MarkupElement } from '../markup/tree.ts';
import { getAttributeValue, getToggle } from './package.ts';

/** Converts an Office Math (OMML) `oMath` element to one line, such as `(a+b)/2`. */
export function formatEquation(equation: MarkupElement): string {
  return normalizeEquation(formatElement(equation));
}

function formatElement(element: MarkupElement | undefined): string {
  if (!element) return '';
  const formatChild = (name: string): string => formatElement(findChild(element, name));
  const formatOperands = (parent: MarkupElement): string[] => getChildren(parent, 'e').map(formatElement);
  const getProperty = (name: string): string | undefined =>
    getAttributeValue(findChild(element, `${element.name}Pr`, name));
  switch (element.name) {
    case 't':
      return getTextContent(element);
    case 'r': {
      const text = getChildren(element, 't').map(getTextContent).join('');
      const hasStrikethrough = getChildren(element, 'rPr').some((properties) =>
        getToggle(findChild(properties, 'strike')),
      );
      return hasStrikethrough ? formatStrikethrough(text) : text;
    }
    case 'del':
    case 'moveFrom':
      return '';
    case 'f':
      return getProperty('type') === 'noBar'
        ? formatMatrix([[formatChild('num')], [formatChild('den')]])
        : formatFraction(formatChild('num'), formatChild('den'));
    case 'rad':
      return formatRoot(formatChild('e'), formatChild('deg'));
    case 'sSub':
    case 'sSup':
    case 'sSubSup':
      return formatScripts(formatChild('e'), formatChild('sub'), formatChild('sup'));
    case 'sPre':
      return ` ${formatScripts('', formatChild('sub'), formatChild('sup'))}${formatChild('e')}`;
    case 'limLow':
      return formatScripts(formatChild('e'), formatChild('lim'), '');
    case 'limUpp':
      return formatScripts(formatChild('e'), '', formatChild('lim'));
    case 'nary':
      return `${formatScripts(getProperty('chr') ?? '∫', formatChild('sub'), formatChild('sup'))}(${formatChild('e')})`;
    case 'func':
      return ` ${formatChild('fName')} ${formatChild('e')} `;
    case 'd': {
      const content = formatOperands(element).join(getProperty('sepChr') ?? '|');
      return `${getProperty('begChr') ?? '('}${content}${getProperty('endChr') ?? ')'}`;
    }
    case 'acc':
      return formatChild('e') + (getProperty('chr') ?? '\u0302');
    case 'bar':
      return ` bar(${formatChild('e')})`;
    case 'eqArr':
      return formatOperands(element).join('; ');
    case 'm':
      return formatMatrix(getChildren(element, 'mr').map(formatOperands));
    default:
      return getChildren(element).map(formatElement).join('');
  }
}
