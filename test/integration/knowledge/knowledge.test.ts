import { cpSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { compileAgentFile } from '../../../lib/compiler/index.ts';
import { splitDocument } from '../../../lib/retrieval/knowledge/passages.ts';
import { deployAgent, MODEL } from '../../support/agent.ts';
import { startEmbeddingService } from '../../support/embedding-service.ts';
import { createTempDirectory } from '../../support/files.ts';
import { deployLiveAgent } from '../../support/live-agent.ts';
import { startHttpServer } from '../../support/server.ts';
import { runIndexCommand } from './indexing.ts';

const DOCUMENTS = {
  'docs/refunds.md': '# Refund policy\n\nWe reimburse within 30 days.\n',
  'docs/fleet/parking.txt': 'Leave the automobile on level two.',
};
const STAFF_CSV = `name,ssn,city\n${Array.from({ length: 300 }, (_, index) => `user${index},078-05-${1000 + index},Oslo\n`).join('')}`;
const createDefinition = (docs) => ({ model: MODEL, task: 'Go.', knowledge: { docs: { path: './docs', ...docs } } });
const createSearchCall = (query) => ['search_docs', { query }];

function createProject(docs, files) {
  const directory = createTempDirectory({ ...DOCUMENTS, ...files, 'agent.json': createDefinition(docs) });
  const file = join(directory, 'agent.json');
  const writeFile = (name, content) => writeFileSync(join(directory, name), content);
  const getIndexPath = () => join('.knowledge', readdirSync(join(directory, '.knowledge'))[0]);
  return {
    directory,
    file,
    writeFile,
    getIndexPath,
    readIndexText: () => readFileSync(join(directory, getIndexPath()), 'utf8'),
  };
}

/** Builds the index in one directory and runs the agent in a copy, as after a checkout. */
async function createIndexedAgent(docs, files, definition) {
  const { directory, file } = createProject(docs, files);
  await runIndexCommand(file);
  const agent = await deployLiveAgent({});
  cpSync(directory, agent.directory, { recursive: true });
  agent.redeployAgent({ knowledge: createDefinition(docs).knowledge, ...definition });
  return agent;
}

test('returns passages with their titles, and lists their sources in the run result', async () => {
  const { outputs, sources } = await (await createIndexedAgent()).runToolCalls([
    createSearchCall('refunds'),
    createSearchCall('zebra'),
    createSearchCall(' '),
  ]);
  expect(outputs).toEqual([
    { passages: [{ title: 'Refund policy', location: 'refunds.md', text: expect.stringContaining('30 days') }] },
    { passages: [], note: expect.stringContaining('Nothing matches') },
    expect.stringContaining('Specify a query'),
  ]);
  expect(sources).toEqual([{ datasource: 'docs', title: 'Refund policy', location: 'refunds.md' }]);
});

test.each([
  ['a file', {}],
  ['inline text', { path: undefined, text: STAFF_CSV }],
])('masks a redacted column in a passage of %s that does not contain the header row', async (_, docs) => {
  const { knowledge } = createDefinition(docs);
  const agent = await createIndexedAgent({}, { 'docs/staff.csv': STAFF_CSV }, { knowledge, redact: ['ssn'] });
  const [{ passages }] = (await agent.runToolCalls([createSearchCall('user250')])).outputs;
  expect(passages[0].text).toContain('user250,[redacted],Oslo');
  expect(JSON.stringify(passages)).not.toContain('078-05');
});

test("uses the project's embeddings for semantic search, and falls back to keyword search when they fail", async () => {
  const { embeddings, state } = await startEmbeddingService();
  const agent = await createIndexedAgent({}, { 'stepagent.yaml': { embeddings } });
  const { outputs, usage } = await agent.runToolCalls([createSearchCall('car')]);
  expect(outputs[0].passages[0].location).toBe('fleet/parking.txt');
  expect(usage).toMatchObject({ costUsd: 0.00001, modelCalls: 2 });
  state.status = 500;
  expect((await agent.runToolCalls([createSearchCall('level two')])).outputs).toMatchObject([
    { passages: [{ title: 'parking.txt' }], warning: expect.stringContaining('keywords alone') },
  ]);
});

test('embeddings: none overrides the project default, and path may be a single file', async () => {
  const { embeddings, requests } = await startEmbeddingService();
  const agent = await createIndexedAgent(
    { embeddings: 'none', path: 'docs/refunds.md' },
    { 'stepagent.yaml': { embeddings } },
  );
  expect((await agent.runToolCalls([createSearchCall('refund')])).sources).toMatchObject([{ location: 'refunds.md' }]);
  expect(requests).toEqual([]);
});

test('reports a missing or stale index with the file names and the index command', async () => {
  const { directory, file, writeFile } = createProject();
  expect(() => compileAgentFile(file)).toThrow(/no usable index.*refunds\.md.*stepagent index/);
  await runIndexCommand(file);
  writeFile('docs/refunds.md', 'No refunds.');
  writeFile('docs/new.txt', 'New.');
  rmSync(join(directory, 'docs/fleet'), { recursive: true });
  expect(() => compileAgentFile(file)).toThrow(
    '(not indexed: new.txt; changed: refunds.md; removed: fleet/parking.txt). Run `stepagent index',
  );
  expect((await runIndexCommand(file)).output).toContain('2 read, 0 unchanged, 1 removed');
  expect(compileAgentFile(file).assets).toHaveLength(1);
});

test('rejects an index that is corrupt or was built with another model', async () => {
  const { file, writeFile, getIndexPath, readIndexText } = createProject();
  await runIndexCommand(file);
  writeFile(getIndexPath(), `${readIndexText()}<<<<<<< HEAD\n`);
  expect(() => compileAgentFile(file)).toThrow('no usable index');
  await runIndexCommand(file);
  writeFile('agent.json', JSON.stringify(createDefinition({ embeddings: 'ollama/nomic-embed-text' })));
  expect(() => compileAgentFile(file)).toThrow('no usable index for ollama/nomic-embed-text');
});

test('embeds only changed passages, and an incremental build equals a full build', async () => {
  const { embeddings, state } = await startEmbeddingService();
  const createManualText = (suffix) => `${'A dull sentence. '.repeat(100)}\n\n${'Another one. '.repeat(100)}${suffix}`;
  const editedProject = createProject({ embeddings }, { 'docs/manual.txt': createManualText('Old') });
  await runIndexCommand(editedProject.file);
  editedProject.writeFile('docs/manual.txt', createManualText('New'));
  state.texts.length = 0;
  expect((await runIndexCommand(editedProject.file)).output).toContain('1 read, 2 unchanged');
  expect(state.texts).toEqual([expect.stringMatching(/New$/)]);

  const newProject = createProject({ embeddings }, { 'docs/manual.txt': createManualText('New') });
  await runIndexCommand(newProject.file);
  expect(newProject.readIndexText()).toBe(editedProject.readIndexText());
});

test('converting documents and the index to CRLF does not change the asset hash', async () => {
  const { file, writeFile, getIndexPath, readIndexText } = createProject();
  await runIndexCommand(file);
  const [{ hash }] = compileAgentFile(file).assets;
  writeFile('docs/refunds.md', DOCUMENTS['docs/refunds.md'].replaceAll('\n', '\r\n'));
  writeFile(getIndexPath(), readIndexText().replaceAll('\n', '\r\n'));
  expect(compileAgentFile(file).assets[0].hash).toBe(hash);
});

test('lists unreadable files and exits with code 1, and indexes the other files', async () => {
  const extraFiles = {
    'docs/broken.pdf': '%PDF-1.4 no',
    'docs/logo.png': 'x',
    'docs/~$open.docx': 'x',
    'docs/.hid.md': 'x',
  };
  const { directory, file } = createProject({}, extraFiles);
  symlinkSync(join(directory, 'gone'), join(directory, 'docs/link.md'));
  symlinkSync(join(directory, 'docs'), join(directory, 'docs/fleet/circle'));
  const { code, output } = await runIndexCommand(file);
  expect(code).toBe(1);
  expect(output).toMatch(/skipped logo\.png {2}.*\nCannot read link\.md.*\nCannot read broken\.pdf.*\n.* 2 read/);
  expect(() => compileAgentFile(file)).toThrow('(not indexed: broken.pdf; unreadable: link.md)');
});

test('leaves the index unchanged when the embedding service fails', async () => {
  const { embeddings, state } = await startEmbeddingService();
  const { file, writeFile, readIndexText } = createProject({ embeddings });
  await runIndexCommand(file);
  const originalIndex = readIndexText();
  writeFile('docs/refunds.md', 'No refunds.');
  state.status = 500;
  await expect(runIndexCommand(file)).rejects.toThrow('compatible/embed is unavailable');
  expect(readIndexText()).toBe(originalIndex);
});

test('inline text supports semantic search without an index', async () => {
  const { embeddings } = await startEmbeddingService();
  const text = `${'Nothing here. '.repeat(130)}\n\n${'A puppy needs walks. '.repeat(50)}`;
  const agent = await deployLiveAgent({ knowledge: { docs: { text, embeddings } } });
  const { outputs, sources } = await agent.runToolCalls([createSearchCall('dog')]);
  expect(outputs[0].passages[0].text).toMatch(/^A puppy/);
  expect(sources).toEqual([{ datasource: 'docs', title: 'docs' }]);
});

test('sets the section of a later passage to its heading or its CSV header', () => {
  const text = `---\ntitle: "Guide"\n---\n## Setup\n\`\`\`\n# a comment\n\`\`\`\n${'Then go on. '.repeat(250)}`;
  expect(splitDocument('a.md', { text })).toMatchObject({ title: 'Guide', passages: [{}, { section: 'Setup' }] });
  expect(splitDocument('a.csv', { text: `id,city\n${'1,Oslo\n'.repeat(400)}` }).passages[1].section).toBe('id,city');
});

test('searches a Bedrock Knowledge Base with Retrieve, and requires only bedrock:Retrieve', async () => {
  const location = { type: 'S3', s3Location: { uri: 's3://bucket/hr/leave.pdf' } };
  const { url, requests } = await startHttpServer(({ body }, response) =>
    body.includes('leave')
      ? { retrievalResults: [{ content: { text: '25 days.' }, location }] }
      : response.writeHead(403, { 'x-amzn-errortype': 'AccessDeniedException' }).end('{"message":"Not allowed"}'),
  );
  Object.assign(process.env, { AWS_REGION: 'us-east-1', AWS_ACCESS_KEY_ID: 'test', AWS_SECRET_ACCESS_KEY: 'test' });
  process.env.AWS_ENDPOINT_URL_BEDROCK_AGENT_RUNTIME = url;
  const docs = { path: undefined, knowledgeBase: 'ABCDE12345', description: 'HR policies.' };
  const agent = await deployLiveAgent({ knowledge: { docs } });
  const { outputs } = await agent.runToolCalls([createSearchCall('leave'), createSearchCall('pay')]);
  expect(requests[0].url).toBe('/knowledgebases/ABCDE12345/retrieve');
  expect(outputs).toEqual([
    { passages: [{ title: 'leave.pdf', location: 's3://bucket/hr/leave.pdf', text: '25 days.' }] },
    expect.stringContaining('could not be searched: Not allowed'),
  ]);
  expect(compileAgentFile(createProject(docs).file).manifest.tools).toContainEqual(
    expect.objectContaining({
      description: expect.stringContaining('HR policies.'),
      needs: [{ kind: 'iam', actions: ['bedrock:Retrieve'], resources: [expect.stringMatching(/base\/ABCDE12345$/)] }],
    }),
  );
});

test.each([
  [{}, 'must have exactly one source'],
  [{ path: '.', text: 'x' }, 'must have exactly one source'],
  [{ path: 'nowhere' }, 'nowhere does not exist'],
  [{ path: '.' }, 'There is no document'],
  [{ text: ' ' }, 'is blank'],
  [{ text: 'x'.repeat(80_001) }, 'Move the text to a file'],
  [{ knowledgeBase: 'my-handbook' }, 'is not a valid knowledge base id'],
  [{ knowledgeBase: 'ABCDE12345', embeddings: 'none' }, 'defines its own embedding model'],
])('reports a diagnostic for invalid datasource %#', async (docs, message) => {
  await expect(deployAgent({ knowledge: { docs } })).rejects.toThrow(message);
});
