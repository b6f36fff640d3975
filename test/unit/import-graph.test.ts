import { globSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from '@jest/globals';
import { REPOSITORY_ROOT } from '../support/cli.ts';

/** A directory imports only from itself and from earlier entries. Directories that share an entry are independent. */
const LAYERS = [
  ['lib/core/util'],
  ['lib/core/manifest'],
  ['lib/core/messages', 'lib/core/templates', 'lib/core/json-schema', 'lib/core/masking'],
  ['lib/core/alerts'],
  ['lib/core/approvals'],
  ['lib/io/storage', 'lib/io/documents'],
  ['lib/models', 'lib/runs'],
  ['lib/retrieval/search'],
  ['lib/retrieval/knowledge', 'lib/retrieval/memory'],
  ['lib/tools'],
  ['lib/engine'],
  ['lib/engine/policy'],
  ['lib/engine/lifecycle'],
  ['lib/engine/approvals', 'lib/engine/attachments', 'lib/engine/compaction'],
  ['lib/engine/tool-calls'],
  ['lib/engine/agent', 'lib/engine/workflow'],
  ['lib/triggers', 'lib/telemetry', 'statemachines'],
  ['lib/api', 'lib/compiler'],
  ['lib/testing', 'lib/client'],
  ['lib/runtime/aws', 'lib/runtime/local', 'lib/console'],
  ['lib/constructs', 'lib/evals'],
  ['lib/cli', 'lambdas'],
  ['bin'],
];
const IMPORT_PATTERN = /^(?:import|export) (type )?[^;]*?from '(\.[^']*\.tsx?)'|\bimport\('(\.[^']*\.tsx?)'\)/gm;

const sourcePaths = globSync('{bin,lambdas,lib,statemachines}/**/*.{ts,tsx}', { cwd: REPOSITORY_ROOT });
const imports = sourcePaths.flatMap((from) =>
  Array.from(
    readFileSync(join(REPOSITORY_ROOT, from), 'utf8').matchAll(IMPORT_PATTERN),
    ([, typeKeyword, staticPath, dynamicPath]) => ({
      from,
      to: join(dirname(from), staticPath ?? dynamicPath),
      isTypeOnly: typeKeyword !== undefined,
    }),
  ),
);
const formatImport = ({ from, to }) => `${from} -> ${to}`;
const findDirectory = (path) => LAYERS.flat().findLast((directory) => path.startsWith(`${directory}/`));
const findLayerIndex = (path) => LAYERS.findIndex((layer) => layer.includes(findDirectory(path)));

function listForbiddenImports(fromPattern, isAllowed) {
  return imports.filter((edge) => fromPattern.test(edge.from) && !isAllowed(edge)).map(formatImport);
}

test('every source file is in a layer, and imports only from its own directory and from lower layers', () => {
  expect(imports.length).toBeGreaterThan(sourcePaths.length);
  expect(sourcePaths.filter((path) => !findDirectory(path))).toEqual([]);
  const isAllowed = ({ from, to }) =>
    findDirectory(from) === findDirectory(to) || findLayerIndex(to) < findLayerIndex(from);
  expect(listForbiddenImports(/./, isAllowed)).toEqual([]);
});

test('code that runs in a browser imports values only from core, the API contract, the run statuses and the client', () => {
  const isAllowed = ({ to, isTypeOnly }) =>
    isTypeOnly || /^lib\/(core\/|api\/contract\/|client\/|console\/|runs\/log\/records)/.test(to);
  expect(listForbiddenImports(/^lib\/(client|console)\//, isAllowed)).toEqual([]);
});

test('code that runs in Lambda imports neither the compiler nor the local runtime', () => {
  const isAllowed = ({ to }) => !/^lib\/(compiler|runtime\/local|testing|constructs|evals)\//.test(to);
  expect(listForbiddenImports(/^(lambdas|lib\/runtime\/aws)\//, isAllowed)).toEqual([]);
});

test('no import cycle exists, type imports included, other than through the side effects of a commit', () => {
  // A side effect may append to another run's log, so `commit` and its side effects are mutually recursive.
  const recursivePattern = /lifecycle\/(commit|side-effects|admission|(session|incident)-transfer|child-runs)\.ts$/;
  const edges = imports.filter(({ from, to }) => !(recursivePattern.test(from) && recursivePattern.test(to)));
  const edgesBySource = Map.groupBy(edges, ({ from }) => from);
  const visitedPaths = new Set();
  const listCycles = (path, ancestors) => {
    if (ancestors.includes(path)) return [[...ancestors.slice(ancestors.indexOf(path)), path].join(' -> ')];
    if (visitedPaths.has(path)) return [];
    visitedPaths.add(path);
    return (edgesBySource.get(path) ?? []).flatMap(({ to }) => listCycles(to, [...ancestors, path]));
  };
  expect(sourcePaths.flatMap((path) => listCycles(path, []))).toEqual([]);
});
