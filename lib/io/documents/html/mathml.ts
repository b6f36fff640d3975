import { formatFraction, formatMatrix, formatRoot, formatScripts, normalizeEquation } from '../markup/notation.ts';
import { getChildren, isElement, type MarkupElement, type MarkupNode } from '../markup/tree.ts';

/** Converts a MathML `<math>` element to one line, such as `(a+b)/2`. */
export function formatMathMl(math: MarkupElement): string {
  return normalizeEquation(formatNode(math));
}

function formatNode(node: MarkupNode): string {
  if (!isElement(node)) return node.trim();
  const { name, attributes } = node;
  if (name === 'mtable') return formatMatrix(getChildren(node).map((row) => getChildren(row).map(formatNode)));
  if (/^(mi|mn|mo|ms|mtext)$/.test(name))
    return node.children.map((child) => (isElement(child) ? formatNode(child) : child)).join('');
  const operands = node.children.filter((child) => isElement(child) || child.trim()).map(formatNode);
  const [firstOperand = '', secondOperand = '', thirdOperand = ''] = operands;
  switch (name) {
    case 'mfrac':
      return Number.parseFloat(attributes.linethickness ?? '') === 0
        ? formatMatrix([[firstOperand], [secondOperand]])
        : formatFraction(firstOperand, secondOperand);
    case 'msqrt':
      return formatRoot(operands.join(''));
    case 'mroot':
      return formatRoot(firstOperand, secondOperand);
    case 'msup':
    case 'mover':
      return formatScripts(firstOperand, '', secondOperand);
    case 'msub':
    case 'munder':
    case 'msubsup':
    case 'munderover':
      return formatScripts(firstOperand, secondOperand, thirdOperand);
    case 'mfenced':
      return `${attributes.open ?? '('}${operands.join(', ')}${attributes.close ?? ')'}`;
    case 'mmultiscripts':
      return `scripts(${operands.join(', ')})`;
    case 'mspace':
      return ' ';
    case 'annotation':
    case 'annotation-xml':
    case 'mphantom':
      return '';
    default:
      return operands.join('');
  }
}
