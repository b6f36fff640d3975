import type { TemplateScope } from '../manifest/template.ts';
import { isObject, type Json, type JsonObject } from '../util/json.ts';
import { evaluateTree } from './query.ts';
import { StrictInterpreter, UNKNOWN_LIST } from './strict-interpreter.ts';
import { parseExpression } from './syntax.ts';
import { isTargetRule } from './target-rule.ts';

/**
 * Whether `expression`, which waives an approval, is true. Returns false on an error, or if the result depends on a
 * missing value: in plain JMESPath `args.env != 'prod'` is true with no `env`, and two missing values are equal. Only
 * numbers are ordered, since alphabetically '$1000' is less than '$20'.
 */
export function isConditionMet(expression: string, scope: TemplateScope): boolean {
  try {
    const tree = parseExpression(expression);
    const options = { ordersNumbersOnly: true, isTargetRule: isTargetRule(tree) };
    return (
      evaluateTree(tree, scope, options) === true &&
      evaluateTree(tree, options.isTargetRule ? markEmptyLists(scope) : scope, options, StrictInterpreter) === true
    );
  } catch {
    return false;
  }
}

/** A model can empty these lists, by not calling a tool or by passing `[]`, which makes a rule vacuously true. */
function markEmptyLists({ args = null, results = null, ...scope }: JsonObject): JsonObject {
  const markList = (value: Json): Json => (Array.isArray(value) && value.length === 0 ? UNKNOWN_LIST : value);
  const markNestedLists = (value: Json): Json =>
    Array.isArray(value) ? markList(value.map(markNestedLists)) : mapFields(value, markNestedLists);
  return { ...scope, args: markNestedLists(args), results: mapFields(results, markList) };
}

function mapFields(value: Json, mapField: (field: Json) => Json): Json {
  return isObject(value)
    ? Object.fromEntries(Object.entries(value).map(([key, field]) => [key, mapField(field)]))
    : value;
}
