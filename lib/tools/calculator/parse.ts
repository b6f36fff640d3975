import jsep from 'jsep';
import { ToolError } from '../tool-runner.ts';

const MAX_EXPRESSION_LENGTH = 2000;

const SYMBOL_ALIASES: Record<string, string> = { '×': '*', '·': '*', '÷': '/', '−': '-', '–': '-', '**': '^', π: 'pi' };

/** Syntax that would parse, but possibly not as intended, each with a suggestion. */
const AMBIGUOUS_SYNTAX_RULES: [RegExp, string][] = [
  [
    /(?<![\d.]|pow\()\d{1,3},\d{3}(?!\d)|\d+\s+\d+/,
    'Write numbers without separators, and put ", " between arguments.',
  ],
  [/[\d.]+%\s*([-+*/)]|of|$)/, '% gives a remainder. Write 15% as 0.15.'],
];

jsep.addBinaryOp('^', 11, true);
// jsep discards parentheses and gives unary minus precedence over `^`, so -2^2 and (-2)^2 would have the same tree.
jsep.hooks.add('gobble-token', function preserveParentheses(env) {
  if (this.char === '(') env.node = { type: 'UnaryExpression', operator: '(', argument: this.gobbleGroup() };
});

export function parseArithmetic(expression: string): jsep.Expression {
  if (expression.length > MAX_EXPRESSION_LENGTH) {
    throw new ToolError(
      `The expression is longer than ${MAX_EXPRESSION_LENGTH} characters. Split it into shorter expressions.`,
    );
  }
  const normalizedExpression = expression
    .toLowerCase()
    .replace(/[×·÷−–π]|\*\*/g, (symbol) => SYMBOL_ALIASES[symbol] ?? symbol)
    .replace(/\s/g, ' ')
    .replaceAll('math.', '');
  for (const [pattern, suggestion] of AMBIGUOUS_SYNTAX_RULES) {
    const [ambiguousText] = pattern.exec(normalizedExpression) ?? [];
    if (ambiguousText) throw new ToolError(`"${ambiguousText}" is ambiguous. ${suggestion}`);
  }
  try {
    return jsep(normalizedExpression);
  } catch (error) {
    throw new ToolError(`The expression cannot be parsed: ${(error as Error).message}.`);
  }
}
