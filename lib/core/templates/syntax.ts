import { compile } from '@jmespath-community/jmespath';
import { LRUCache } from 'lru-cache';
import { RUN_SCOPE_NAMES } from '../manifest/template.ts';
import { type Json, parseJson, stringifyJson } from '../util/json.ts';

export type ExpressionNode = ReturnType<typeof compile>;
export type ValuePath = (string | number)[];

/** The root identifier that represents `@` or `$`, which read the whole scope. */
export const ROOT_SCOPE = '@';

const QUOTED_TOKEN_PATTERN = /'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`(?:\\.|[^`\\])*`/gs;

const PATH_NODE_TYPE_PATTERN = /^(Subexpression|IndexExpression|Flatten|\w*Projection)$/;

const treeCache = new LRUCache<string, ExpressionNode>({
  max: 500,
  memoMethod: (expression) => hoistNegations(compileWithExactIntegers(expression)),
});

/** Returns the syntax tree of the JMESPath `expression`. Throws on a syntax error. */
export function parseExpression(expression: string): ExpressionNode {
  return treeCache.memo(expression);
}

/** Compiles `expression` with a placeholder for each long-integer literal, which `JSON.parse` would round. */
function compileWithExactIntegers(expression: string): ExpressionNode {
  const literals = new Map<unknown, Json>();
  const tree = compile(
    expression.replace(QUOTED_TOKEN_PATTERN, (token) => {
      if (!/^`.*\d{16}/s.test(token)) return token;
      const placeholder = crypto.randomUUID();
      literals.set(placeholder, parseJson(token.slice(1, -1).replaceAll('\\`', '`')));
      return `'${placeholder}'`;
    }),
  );
  for (const node of literals.size > 0 ? listExpressionNodes(tree) : []) {
    if (node.type === 'Literal' && literals.has(node.value)) Object.assign(node, { value: literals.get(node.value) });
  }
  return tree;
}

/** JMESPath parses `!a.b` as `(!a).b`, which is null for all data. Rewrites each such path to `!(a.b)`, in place. */
function hoistNegations(tree: ExpressionNode): ExpressionNode {
  for (const node of listExpressionNodes(tree).reverse()) {
    const operandKey = node.type === 'Flatten' ? 'child' : 'left';
    const operand: ExpressionNode | undefined = Reflect.get(node, operandKey);
    if (!PATH_NODE_TYPE_PATTERN.test(node.type) || operand?.type !== 'NotExpression') continue;
    const child = { ...node, [operandKey]: operand.child };
    for (const key of Object.keys(node)) Reflect.deleteProperty(node, key);
    Object.assign(node, { type: 'NotExpression', child });
  }
  return tree;
}

export function listChildNodes(node: ExpressionNode): ExpressionNode[] {
  if (node.type === 'Literal') return [];
  return Object.values(node)
    .flat()
    .filter((child): child is ExpressionNode => typeof child === 'object' && child !== null);
}

export function listExpressionNodes(node: ExpressionNode): ExpressionNode[] {
  return [node, ...listChildNodes(node).flatMap(listExpressionNodes)];
}

/** Returns the identifiers that `tree` reads from the root of its data, excluding those read from nested values. */
export function getRootIdentifiers(tree: ExpressionNode): string[] {
  const hasRootNode = listExpressionNodes(tree).some((node) => node.type === 'Root');
  return [...new Set([...collectRootIdentifiers(tree), ...(hasRootNode ? [ROOT_SCOPE] : [])])];
}

/** Whether `expression` reads a step's result or a loop's item, and not only the run's request. */
export function readsWorkflowData(expression: string): boolean {
  return getRootIdentifiers(parseExpression(expression)).some((name) => !RUN_SCOPE_NAMES.includes(name));
}

function collectRootIdentifiers(node: ExpressionNode): string[] {
  switch (node.type) {
    case 'Field':
      return [node.name];
    case 'Current':
    case 'Identity':
      return [ROOT_SCOPE];
    case 'ExpressionReference':
      return [];
    case 'Subexpression':
    case 'IndexExpression':
    case 'Projection':
    case 'ValueProjection':
    case 'FilterProjection':
    case 'Pipe':
      return collectRootIdentifiers(node.left);
    default:
      return listChildNodes(node).flatMap(collectRootIdentifiers);
  }
}

/** Returns the keys and indexes of `node` if it is a plain path expression. */
export function toValuePath(node: ExpressionNode): ValuePath | undefined {
  if (node.type === 'Field') return [node.name];
  if (node.type === 'Index') return [node.value];
  if (node.type !== 'Subexpression' && node.type !== 'IndexExpression') return undefined;
  const [left, right] = [toValuePath(node.left), toValuePath(node.right)];
  return left && right && [...left, ...right];
}

/** Formats `path` as JMESPath. */
export function formatValuePath(path: ValuePath): string {
  const segments = path.map((key) => {
    if (typeof key === 'number') return `[${key}]`;
    return `.${/^[A-Za-z_]\w*$/.test(key) ? key : stringifyJson(key)}`;
  });
  return segments.join('').replace(/^\./, '');
}
