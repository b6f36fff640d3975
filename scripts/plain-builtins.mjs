import { builtinModules } from 'node:module';

const BUILTIN_PATTERN = new RegExp(`^(node:)?(${builtinModules.join('|')})$`);
/** Libraries import these for rarely used code paths, so they are loaded on first use. */
const LAZY_BUILTIN_PATTERN = /^(node:)?(child_process|dns|http2|vm|zlib)$/;

/**
 * An esbuild plugin that shortens cold starts. Importing a built-in module as ESM evaluates all of its lazy
 * exports, which for `http` loads the entire `fetch` implementation.
 */
export const plainBuiltinsPlugin = {
  name: 'plain-builtins',
  setup({ onResolve, onLoad }) {
    onResolve({ filter: BUILTIN_PATTERN }, ({ path, kind }) => {
      if (kind === 'import-statement') return { path, namespace: 'builtin', sideEffects: false };
      // The AWS SDK imports this for an endpoint without TLS, such as the local table.
      return kind === 'dynamic-import' && path === 'node:http' ? { path, namespace: 'http' } : undefined;
    });
    onLoad({ filter: /^/, namespace: 'builtin' }, ({ path }) => {
      const loadExpression = `process.getBuiltinModule('${path}')`;
      // esbuild copies a module's own keys and keeps its prototype, so the proxy must be the prototype.
      const lazyExpression = `Object.create(new Proxy({}, { get: (_, key) => (key === '__esModule' ? false : ${loadExpression}[key]) }))`;
      return { contents: `module.exports = ${LAZY_BUILTIN_PATTERN.test(path) ? lazyExpression : loadExpression};` };
    });
    onLoad({ filter: /^/, namespace: 'http' }, () => ({
      contents:
        "const http = process.getBuiltinModule('http'); export default http; export const { Agent, get, request } = http;",
    }));
  },
};
