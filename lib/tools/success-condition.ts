import { evaluateQuery } from '../core/templates/query.ts';
import { getRootIdentifiers, parseExpression, ROOT_SCOPE } from '../core/templates/syntax.ts';
import { StepagentError } from '../core/util/errors.ts';
import { isObject, type Json } from '../core/util/json.ts';
import { parseLenientJson } from './network/lenient-json.ts';
import { isRejectionBody } from './network/rejection.ts';

/** The start of invalid JSON, HTML or XML. Plain text is excluded, since a tool may report success with it. */
const UNPARSED_DOCUMENT_PATTERN = /^\s*(\{\s*"|\[\s*\{|<(!doctype|html|head|\?xml))/i;

/** A tool returned `result`, which does not satisfy its `successIf`. */
export class UnmetConditionError extends StepagentError {
  override readonly name = 'UnmetConditionError';
  readonly code = 'unmet_condition';
  readonly result: Json;
  /** Whether `result` proves that nothing was written. A failed condition does not: a batch may partly succeed. */
  readonly isRejection: boolean;

  constructor(message: string, result: Json) {
    super(message);
    this.result = result;
    this.isRejection = isRejectionBody(result);
  }
}

/** Throws {@link UnmetConditionError}, also if `successIf` cannot be evaluated over `output`. */
export function assertSuccess(successIf: string, output: Json): void {
  // MCP servers and responses with a wrong media type return JSON as a string.
  const result = typeof output === 'string' && /^\s*[[{]/.test(output) ? (parseLenientJson(output) ?? output) : output;
  // Every field of a string is null, so a sign-in page or a truncated list of errors would satisfy `!errors`.
  if (typeof result === 'string' && UNPARSED_DOCUMENT_PATTERN.test(result) && hasOnlyFieldRoots(successIf)) {
    throw new UnmetConditionError(`successIf (${successIf}) reads a field, and the result is not JSON.`, result);
  }
  let value: Json;
  try {
    value = evaluateQuery(successIf, result);
  } catch (error) {
    throw new UnmetConditionError(`successIf could not be evaluated. ${(error as Error).message}.`, result);
  }
  if (isFalse(value)) throw new UnmetConditionError(`The result does not meet successIf (${successIf}).`, result);
}

function hasOnlyFieldRoots(expression: string): boolean {
  const names = getRootIdentifiers(parseExpression(expression));
  return names.length > 0 && !names.includes(ROOT_SCOPE);
}

/** Whether `value` is false in JMESPath, or is 0 or "false", which are true there but mean failure in an API. */
function isFalse(value: Json): boolean {
  if (Array.isArray(value) || isObject(value)) return Object.keys(value).length === 0;
  return !value || value === 'false';
}
