import { type ExpressionNode, listChildNodes } from './syntax.ts';

/** The first key of a path that starts at the item of a filter, without an explicit `@`. */
export const FILTER_ITEM = '?';

/**
 * Lists the keys that lead to each value that `tree` reads from its root or from a filter's item. A path ends at the
 * first operation that is not a key: `a.b[0].c` reads `['a', 'b']`, and `keys(a)` reads `['a']`.
 */
export function listReadPaths(tree: ExpressionNode): string[][] {
  const paths: string[][] = [];
  const addPath = (node: ExpressionNode, currentPath: string[] | undefined): void => {
    const path = resolvePath(node, currentPath);
    if (path) paths.push(path);
  };
  const resolvePath = (node: ExpressionNode, currentPath: string[] | undefined): string[] | undefined => {
    switch (node.type) {
      case 'Root':
        return [];
      case 'Current':
      case 'Identity':
        return currentPath?.[0] === FILTER_ITEM ? undefined : currentPath;
      case 'Field':
        return currentPath && [...currentPath, node.name];
      case 'Subexpression':
      case 'Pipe':
        return resolvePath(node.right, resolvePath(node.left, currentPath));
      case 'IndexExpression':
      case 'Projection':
      case 'ValueProjection':
      case 'FilterProjection':
        addPath(node.left, currentPath);
        addPath(node.right, undefined);
        if (node.type === 'FilterProjection') addPath(node.condition, [FILTER_ITEM]);
        return undefined;
      default:
        for (const child of listChildNodes(node))
          addPath(child, node.type === 'ExpressionReference' ? undefined : currentPath);
        return undefined;
    }
  };
  addPath(tree, []);
  return paths;
}

/** Lists each `<name>` that `tree` reads as `results.<name>`. */
export function listResultNames(tree: ExpressionNode): string[] {
  return [...new Set(listReadPaths(tree).flatMap(([root, name]) => (root === 'results' && name ? [name] : [])))];
}
