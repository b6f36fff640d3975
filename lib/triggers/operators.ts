import { BlockList, isIP } from 'node:net';
import { StepagentError } from '../core/util/errors.ts';
import { isNumeric, isObject, type Json } from '../core/util/json.ts';

export type ValuePredicate = (value: Json) => boolean;

/** The message is the suggestion of the compiler diagnostic. */
export class InvalidOperatorError extends StepagentError {
  override readonly name = 'InvalidOperatorError';
  readonly code = 'invalid_operator';
}

const COMPARISONS = new Map<Json | undefined, (value: number | bigint, bound: number | bigint) => boolean>([
  ['=', (value, bound) => value === bound],
  ['<', (value, bound) => value < bound],
  ['<=', (value, bound) => value <= bound],
  ['>', (value, bound) => value > bound],
  ['>=', (value, bound) => value >= bound],
]);

const STRING_OPERATORS = new Map<string, (operand: Json) => ValuePredicate>([
  ['prefix', (operand) => compileAffix(operand, (value, text) => value.startsWith(text))],
  ['suffix', (operand) => compileAffix(operand, (value, text) => value.endsWith(text))],
  ['equals-ignore-case', (operand) => compileIgnoreCase(operand, (value, text) => value === text)],
  ['wildcard', compileWildcard],
]);

const OPERATORS = new Map([
  ...STRING_OPERATORS,
  ['anything-but', compileAnythingBut],
  ['numeric', compileNumeric],
  ['cidr', compileCidr],
]);

/** Compiles one `item` of a pattern's value list into a predicate. */
export function compileValuePredicate(item: Json): ValuePredicate {
  if (Array.isArray(item)) throw new InvalidOperatorError('Specify a flat list: nested lists are not supported.');
  if (!isObject(item)) return (value) => value === item;
  const [name, operand] = getSingleEntry(item);
  const operator = OPERATORS.get(name);
  if (operator) return operator(operand);
  throw new InvalidOperatorError(`Specify one of ${[...OPERATORS.keys()].join(', ')}, or exists with true or false.`);
}

function getSingleEntry(item: Json): [string, Json] {
  const [entry, ...otherEntries] = isObject(item) ? Object.entries(item) : [];
  return entry && otherEntries.length === 0 ? entry : ['', null];
}

function requireString(operand: Json): string {
  if (typeof operand !== 'string')
    throw new InvalidOperatorError('Specify a string for this operator, in quotes if it is all digits.');
  return operand;
}

function compileIgnoreCase(operand: Json, compareStrings: (value: string, text: string) => boolean): ValuePredicate {
  const text = requireString(operand).toLowerCase();
  return (value) => typeof value === 'string' && compareStrings(value.toLowerCase(), text);
}

function compileAffix(operand: Json, compareStrings: (value: string, text: string) => boolean): ValuePredicate {
  const [name, innerOperand] = getSingleEntry(operand);
  if (name === 'equals-ignore-case') return compileIgnoreCase(innerOperand, compareStrings);
  const text = requireString(operand);
  return (value) => typeof value === 'string' && compareStrings(value, text);
}

/** Uses no regular expression for matching, because one could backtrack catastrophically on event text. */
function compileWildcard(operand: Json): ValuePredicate {
  const segments = [''];
  for (const [token] of requireString(operand).matchAll(/\\.?|\*+|[^\\*]+/gs)) {
    if (token === '*') segments.push('');
    else if (/^(\\[\\*]$|[^\\*])/.test(token)) segments.push(segments.pop() + token.replace(/^\\/, ''));
    else throw new InvalidOperatorError('A wildcard must not contain **, and may escape only * and \\.');
  }
  const [firstSegment = '', ...middleSegments] = segments;
  const lastSegment = middleSegments.pop();
  return (value) => {
    if (lastSegment === undefined) return value === firstSegment;
    if (typeof value !== 'string' || !value.startsWith(firstSegment)) return false;
    let offset = firstSegment.length;
    for (const segment of middleSegments) {
      const matchIndex = value.indexOf(segment, offset);
      if (matchIndex < 0) return false;
      offset = matchIndex + segment.length;
    }
    return value.slice(offset).endsWith(lastSegment);
  };
}

function compileAnythingBut(operand: Json): ValuePredicate {
  const [name, innerOperand] = getSingleEntry(operand);
  const operator = STRING_OPERATORS.get(name);
  const items = [operator ? innerOperand : operand].flat();
  const areAllStrings = items.every((item) => typeof item === 'string');
  if (items.length === 0 || !(areAllStrings || items.every(isNumeric) || operand === null)) {
    const operators = [...STRING_OPERATORS.keys()].join(', ');
    throw new InvalidOperatorError(
      `For anything-but, specify a string, a number, a list of strings, a list of numbers, or one of ${operators}.`,
    );
  }
  const predicates = items.map((item) => (operator ?? compileValuePredicate)(item));
  return (value) => !predicates.some((predicate) => predicate(value));
}

function compileNumeric(operand: Json): ValuePredicate {
  const [firstOperator, firstBound, secondOperator, secondBound, ...extraItems] = Array.isArray(operand) ? operand : [];
  const [compareFirstBound, compareSecondBound] = [COMPARISONS.get(firstOperator), COMPARISONS.get(secondOperator)];
  if ([firstBound, secondBound].some((bound) => typeof bound === 'bigint' && BigInt(Number(bound)) !== bound))
    throw new InvalidOperatorError('EventBridge would round this bound to a double. Compare it under "where" instead.');
  if (compareFirstBound && isNumeric(firstBound) && extraItems.length === 0) {
    if (secondOperator === undefined) return (value) => isNumeric(value) && compareFirstBound(value, firstBound);
    if (
      compareSecondBound &&
      isNumeric(secondBound) &&
      firstBound < secondBound &&
      /^>=?<=?$/.test(`${firstOperator}${secondOperator}`)
    )
      return (value) =>
        isNumeric(value) && compareFirstBound(value, firstBound) && compareSecondBound(value, secondBound);
  }
  throw new InvalidOperatorError(
    'For numeric, specify one comparison, such as [">=", 7], or an ascending range, such as [">", 0, "<=", 5].',
  );
}

function compileCidr(operand: Json): ValuePredicate {
  const [, network = '', prefixLength] = /^(.+)\/(\d+)$/.exec(requireString(operand)) ?? [];
  const version = isIP(network);
  if (!version || Number(prefixLength) > (version === 4 ? 32 : 128))
    throw new InvalidOperatorError('For cidr, specify a CIDR block, such as 10.0.0.0/24.');
  const family = version === 4 ? 'ipv4' : 'ipv6';
  const range = new BlockList();
  range.addSubnet(network, Number(prefixLength), family);
  return (value) => typeof value === 'string' && isIP(value) === version && range.check(value, family);
}
