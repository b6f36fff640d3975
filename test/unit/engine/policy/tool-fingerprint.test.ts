import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { compileAgent } from '../../../../lib/compiler/index.ts';
import { computeToolFingerprint } from '../../../../lib/engine/policy/tool-fingerprint.ts';
import { MODEL } from '../../../support/agent.ts';
import { FILES, TOOLS } from '../../../support/approval-definitions.ts';
import { REPOSITORY_ROOT } from '../../../support/cli.ts';
import { createTempDirectory } from '../../../support/files.ts';

function compileTools(definition, directory) {
  return compileAgent({ model: MODEL, task: 'Go.', ...definition }, { directory, name: 'test' }).manifest.tools;
}

function getFingerprint(tool, files) {
  return computeToolFingerprint(compileTools({ tools: { tool } }, createTempDirectory(files))[0]);
}

// Runs store these fingerprints. If one changes, an upgrade invalidates every pending call of that tool type.
test('the fingerprint of each tool type is stable across versions', () => {
  const definition = {
    tools: TOOLS,
    interactive: true,
    memory: { longTerm: true },
    knowledge: { handbook: { text: 'Page the owner first.' } },
  };
  const tools = compileTools(definition, createTempDirectory(FILES));
  expect(Object.fromEntries(tools.map((tool) => [tool.name, computeToolFingerprint(tool)]))).toMatchInlineSnapshot(`
{
  "analyse_tool_result": "2:b887440aff257f39",
  "aws": "2:ada5a8dac343dfda",
  "calculator": "2:fd0c02a7a8af4993",
  "code": "2:185f5b74672deb6c",
  "http": "2:7fecbf610926b71b",
  "image": "2:699ad3aae5eeefce",
  "input_lookup": "2:e904a7883193bec7",
  "lambda": "2:4eef7da32a0bb451",
  "llm": "2:44f107d89bd1adc6",
  "mcp": "2:54ec4cbbda15e8ed",
  "memory_tool": "2:1ee7f2c996e32576",
  "openapi_restart": "2:d71d90de9dc8c66d",
  "python": "2:a496ff34ad11bac0",
  "run_code": "2:cb61a104b9d8ffc7",
  "runs": "2:19a71de9b77f52c8",
  "save_summary_and_end_chat": "2:941ec8def27ca4eb",
  "search_handbook": "2:f10ef27fdca74bb5",
  "sql": "2:bb06292d2a4026cd",
  "time": "2:b6b9235bfb7fa0d2",
  "web_fetch": "2:d9244312ab765181",
  "web_search": "2:503b6ee9a172f48a",
}
`);
});

test.each(Object.keys(TOOLS))('`timeout` is not part of the fingerprint of %s', (name) => {
  expect(getFingerprint({ ...TOOLS[name], timeout: '7s' }, FILES)).toBe(getFingerprint(TOOLS[name], FILES));
});

test('an aws tool keeps its fingerprint when the SDK client is upgraded', () => {
  const tools = { publish: { type: 'aws', action: 'sns:Publish' } };
  const parentDirectory = createTempDirectory();
  symlinkSync(join(REPOSITORY_ROOT, 'node_modules'), join(parentDirectory, 'node_modules'));
  const clientPath = 'node_modules/@aws-sdk/client-sns';
  cpSync(join(REPOSITORY_ROOT, clientPath), join(parentDirectory, 'project', clientPath), { recursive: true });
  const packageFile = join(parentDirectory, 'project', clientPath, 'package.json');
  writeFileSync(packageFile, JSON.stringify({ ...JSON.parse(readFileSync(packageFile, 'utf8')), version: '3.9999.0' }));

  const [[originalTool], [upgradedTool]] = [parentDirectory, join(parentDirectory, 'project')].map((directory) =>
    compileTools({ tools }, directory),
  );
  expect(upgradedTool.config.function.asset).not.toBe(originalTool.config.function.asset);
  expect(computeToolFingerprint(upgradedTool)).toBe(computeToolFingerprint(originalTool));
});

test.each([
  { action: 'ec2:TerminateInstances' },
  { region: 'eu-west-1' },
  { role: 'arn:aws:iam::111122223333:role/Responder' },
  { resources: ['arn:aws:ec2:*:*:instance/i-1'] },
  { fixed: { Force: true } },
  { parameters: { type: 'object', properties: { InstanceIds: { type: 'array', maxItems: 1 } } } },
  { approval: 'never' },
])('an aws tool gets a new fingerprint with %j', (change) => {
  expect(getFingerprint({ ...TOOLS.aws, ...change })).not.toBe(getFingerprint(TOOLS.aws));
});

describe('a code tool', () => {
  const tool = { type: 'code', file: 'tool.ts' };
  const files = {
    'tool.ts': `import { send } from 'sdk';\nimport { prefix } from './names.ts';\nimport hosts from './hosts.json' with { type: 'json' };\nexport const handler = () => send(prefix, hosts);\n`,
    'names.ts': "export const prefix = 'prod';",
    'hosts.json': ['web-1'],
    'node_modules/sdk/index.js': 'export const send = () => 1;',
  };

  test.each([
    ['a library is upgraded', {}, { 'node_modules/sdk/index.js': 'export const send = () => 2;' }],
    ['Git checks it out with CRLF', {}, { 'tool.ts': files['tool.ts'].replaceAll('\n', '\r\n') }],
    ['its timeout, memory and description change', { timeout: '2m', memory: 1024, description: 'New.' }, {}],
  ])('keeps its fingerprint when %s', (_name, overrides, changedFiles) => {
    expect(getFingerprint({ ...tool, ...overrides }, { ...files, ...changedFiles })).toBe(getFingerprint(tool, files));
  });

  test.each([
    ['an imported module', {}, { 'names.ts': "export const prefix = 'dev';" }],
    ['imported JSON', {}, { 'hosts.json': ['web-2'] }],
    ['its env', { env: { STAGE: 'dev' } }, {}],
    ['its permissions', { permissions: [{ actions: ['s3:*'], resources: ['*'] }] }, {}],
  ])('gets a new fingerprint when %s changes', (_name, overrides, changedFiles) => {
    expect(getFingerprint({ ...tool, ...overrides }, { ...files, ...changedFiles })).not.toBe(
      getFingerprint(tool, files),
    );
  });

  test('gets a new fingerprint when aliases are swapped, or a module imported with a fragment changes', () => {
    const aliasedFiles = {
      'tool.ts':
        "import read from '#read'; import write from '#write'; import c from './c.js#v1';\nexport const handler = () => [read, write, c];",
      'package.json': { imports: { '#read': './a.js', '#write': './b.js' } },
      ...Object.fromEntries(['a', 'b', 'c'].map((name) => [`${name}.js`, `export default '${name}';`])),
    };
    const changes = [
      {},
      { 'package.json': { imports: { '#read': './b.js', '#write': './a.js' } } },
      { 'c.js': 'export default 1;' },
    ];
    expect(new Set(changes.map((change) => getFingerprint(tool, { ...aliasedFiles, ...change }))).size).toBe(3);
  });

  test('in Python keeps its fingerprint when Git checks out requirements.txt with CRLF', () => {
    const [lfFingerprint, crlfFingerprint] = ['\n', '\r\n'].map((newline) =>
      getFingerprint(
        { ...TOOLS.python, dependencies: 'requirements.txt' },
        { ...FILES, 'requirements.txt': `requests${newline}` },
      ),
    );
    expect(crlfFingerprint).toBe(lfFingerprint);
  });

  test('in Python gets a new fingerprint when its source or its dependencies change', () => {
    const fingerprints = [
      getFingerprint(TOOLS.python, FILES),
      getFingerprint(TOOLS.python, { 'isolate.py': 'def handler(args, context): pass' }),
      getFingerprint({ ...TOOLS.python, dependencies: ['requests'] }, FILES),
    ];
    expect(new Set(fingerprints).size).toBe(3);
  });
});
