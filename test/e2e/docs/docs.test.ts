import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { describe, expect, test } from '@jest/globals';
import { Ajv } from 'ajv';
import { parse } from 'yaml';
import { buildEditorSchemas } from '../../../lib/compiler/editor-schemas.ts';
import { compileFile } from '../../../lib/compiler/index.ts';
import { readValidatedFile } from '../../../lib/compiler/parse/source.ts';
import { readProjectDefaults } from '../../../lib/compiler/project.ts';
import { commonToolSchema } from '../../../lib/compiler/tools.ts';
import { suiteSchema } from '../../../lib/evals/schema.ts';
import { loadScript } from '../../../lib/testing/index.ts';
import { MODEL } from '../../support/agent.ts';
import { createCliProject, REPOSITORY_ROOT } from '../../support/cli.ts';

const pages = [
  'README.md',
  'CHANGELOG.md',
  ...readdirSync(join(REPOSITORY_ROOT, 'docs'), { recursive: true }).map((name) => `docs/${name}`),
]
  .filter((page) => page.endsWith('.md'))
  .map((page) => ({ page, text: readFileSync(join(REPOSITORY_ROOT, page), 'utf8') }));
const isProjectFile = ({ embeddings, vars, stages }) => Boolean(embeddings ?? vars ?? stages);
const examples = pages.flatMap(({ page, text }) => {
  const yamlBlocks = [...text.matchAll(/^```ya?ml\n([\s\S]*?)^```/gm)].map(([, yaml]) => yaml);
  // An example's variables come from the stepagent.yaml on the same page.
  const projectYaml = yamlBlocks.find((yaml) => parse(yaml).vars);
  return yamlBlocks.map((yaml, index) => ({ title: `${page}, example ${index + 1}`, yaml, projectYaml }));
});
const getAnchors = (text) =>
  [...text.matchAll(/^#+ (.+)$/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

describe.each(pages)('$page', ({ page, text }) => {
  test('links only to pages and headings that exist', () => {
    const links = [...text.replace(/```[\s\S]*?```|`[^`\n]*`/g, '').matchAll(/\]\((?!https?:)([^)]+)\)/g)].map(
      ([, link]) => link,
    );
    const brokenLinks = links.filter((link) => {
      const [path, anchor] = link.split('#');
      const target = path ? join(REPOSITORY_ROOT, dirname(page), path) : join(REPOSITORY_ROOT, page);
      return !existsSync(target) || (anchor && !getAnchors(readFileSync(target, 'utf8')).includes(anchor));
    });
    expect(brokenLinks).toEqual([]);
  });
});

const createOperation = (operationId) => ({
  operationId,
  parameters: [{ name: 'channel', in: 'query', type: 'string' }],
  responses: {},
});
/** The files that the examples refer to. */
const REFERENCED_FILES = {
  'finding-triage.yaml': `model: ${MODEL}\ntask: Go.`,
  'runbooks/one.md': '# One\n\nRestart it.',
  'entities.json': { type: 'object' },
  'isolate.py': 'def handler(args, context):\n    return {}\n',
  'global-bundle.pem': rootCertificates[0],
  'slack-web.json': {
    swagger: '2.0',
    host: 'slack.com',
    paths: {
      '/chat.postMessage': { post: createOperation('chat_postMessage') },
      '/conversations.history': { get: createOperation('conversations_history') },
    },
  },
};

const ajv = new Ajv({ strict: false, validateFormats: false });
const validators = Object.fromEntries(
  Object.entries(buildEditorSchemas()).map(([kind, schema]) => [kind, ajv.compile(schema)]),
);
const getEditorErrors = (definition) => {
  const validateDefinition = validators[definition.steps ? 'workflow' : 'agent'];
  return validateDefinition(definition) ? [] : validateDefinition.errors;
};

test.each(examples)('$title is valid', async ({ yaml, projectYaml }) => {
  const { directory, runCli } = createCliProject({ ...REFERENCED_FILES, 'example.yaml': yaml });
  const file = join(directory, 'example.yaml');
  const exampleFields = parse(yaml);
  if (exampleFields.replies) return expect(loadScript(file).replies).not.toEqual([]);
  if (exampleFields.cases || exampleFields.dataset)
    return expect(readValidatedFile(file, suiteSchema)).toEqual(exampleFields);
  if (isProjectFile(exampleFields)) {
    writeFileSync(join(directory, 'stepagent.yaml'), yaml);
    return expect(readProjectDefaults(directory)).toEqual(exampleFields);
  }
  if (projectYaml) writeFileSync(join(directory, 'stepagent.yaml'), projectYaml);
  // Add the required `model` and `task` keys to a partial agent definition.
  const completeYaml = exampleFields.steps
    ? yaml
    : `${exampleFields.model ? '' : `model: ${MODEL}\n`}${exampleFields.task ? '' : 'task: Go.\n'}${yaml}`;
  writeFileSync(file, completeYaml);
  if (exampleFields.knowledge) await runCli('index', file);
  expect(compileFile(file).manifest.name).toBeDefined();
  expect(getEditorErrors(parse(completeYaml))).toEqual([]);
});

test('the editor schemas accept the example agents, and reject a misspelt key in a tool', () => {
  const files = readdirSync(join(REPOSITORY_ROOT, 'agents')).filter((name) => /^[\w-]+\.yaml$/.test(name));
  expect(files.length).toBeGreaterThan(5);
  expect(
    files.flatMap((name) => getEditorErrors(parse(readFileSync(join(REPOSITORY_ROOT, 'agents', name), 'utf8')))),
  ).toEqual([]);
  expect(
    getEditorErrors({
      model: MODEL,
      task: 'Go.',
      tools: { a: { type: 'http', url: 'https://example.com', metod: 'GET' } },
    }),
  ).not.toEqual([]);
});

/**
 * Returns the path of every key in `schema`, such as `['limits', 'maxSteps']`.
 * The keys of one tool type are under the name of that type, and the keys of all types under `tools`.
 */
function listKeyPaths(schema, parentPath = []) {
  if (typeof schema !== 'object' || schema === null) return [];
  const { properties = {}, definitions = {}, if: condition, then: toolTypeSchema, ...otherKeywords } = schema;
  if (toolTypeSchema) {
    const typePath = [...parentPath, condition.properties.type.const];
    const keyPaths = Object.entries(toolTypeSchema.properties).flatMap(([key, keySchema]) =>
      listKeyPaths({ properties: { [key]: keySchema } }, key in commonToolSchema.properties ? parentPath : typePath),
    );
    return [typePath, ...keyPaths];
  }
  return [
    ...Object.entries(properties).flatMap(([key, keySchema]) => [
      [...parentPath, key],
      ...listKeyPaths(keySchema, [...parentPath, key]),
    ]),
    // The definitions `tool` and `step` describe the values under the keys `tools` and `steps`.
    ...Object.entries(definitions).flatMap(([name, definition]) => listKeyPaths(definition, [`${name}s`])),
    ...Object.values(otherKeywords).flatMap((value) => listKeyPaths(value, parentPath)),
  ];
}

/** Returns the identifiers in the inline code spans of `markdown`, and the keys in its YAML examples. */
function getDocumentedNames(markdown) {
  const codeSpans = markdown.replace(/^```[\s\S]*?^```/gm, '').match(/``.+?``|`[^`\n]+`/g) ?? [];
  const yamlBlocks = markdown.match(/^```ya?ml\n[\s\S]*?^```/gm) ?? [];
  return new Set([
    ...codeSpans.flatMap((span) => span.match(/[\w$]+/g) ?? []),
    ...yamlBlocks.flatMap((yaml) => yaml.match(/[\w$]+(?=:\s)/g) ?? []),
  ]);
}

describe('key coverage', () => {
  const keyPaths = Object.values(buildEditorSchemas()).flatMap((schema) => listKeyPaths(schema));
  const namesByPage = pages
    .filter(({ page }) => /^docs\/(guides|reference)\//.test(page))
    .map(({ text }) => getDocumentedNames(text));

  test('listKeyPaths returns agent, trigger, tool and workflow step keys', () => {
    expect(keyPaths.map((path) => path.join('.'))).toEqual(
      expect.arrayContaining([
        'limits.maxSteps',
        'triggers.verify.algorithm',
        'tools.approval.notify.link',
        'tools.calculator',
        'tools.sql.maxRows',
        'steps.retry.maxTries',
      ]),
    );
  });

  // Requiring the parent key prevents a common name, such as `id`, from matching an unrelated page.
  test('every schema key is named on a guide or reference page that also names its parent key', () => {
    const undocumentedPaths = keyPaths
      .filter((path) => !namesByPage.some((names) => path.slice(-2).every((key) => names.has(key))))
      .map((path) => path.join('.'));
    expect([...new Set(undocumentedPaths)]).toEqual([]);
  });
});
