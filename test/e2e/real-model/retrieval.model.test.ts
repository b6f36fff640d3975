import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, expect, test } from '@jest/globals';
import { compileAgentFile } from '../../../lib/compiler/index.ts';
import { embedTexts } from '../../../lib/models/embeddings/embed.ts';
import { searchIndex } from '../../../lib/retrieval/knowledge/search.ts';
import { computeCosineSimilarity, quantizeVector } from '../../../lib/retrieval/search/vectors.ts';
import { createCliProject } from '../../support/cli.ts';
import { EMBEDDING_MODEL, getInstalledPath, startEmbeddingServer } from '../../support/llama-server.ts';
import { compileModelConfig } from '../../support/models.ts';
import { IS_FULL_RUN } from '../../support/sample.ts';
import { computeNdcg, readQueries, writePapers } from '../../support/scifact.ts';
import { startServerProcess } from '../../support/server-process.ts';

const CANDIDATE_COUNT = 40;

const scriptPath = fileURLToPath(new URL('../../support/embedding-server.py', import.meta.url));
const modelDirectory = getInstalledPath('models', EMBEDDING_MODEL);
const cachingServer = await startServerProcess(getInstalledPath('python/bin/python'), [scriptPath, modelDirectory], {});
afterAll(cachingServer.stop);
const llamaServer = await startEmbeddingServer();
afterAll(llamaServer.stop);

const createDefinition = ({ url }) => ({ id: `compatible/${EMBEDDING_MODEL}`, baseUrl: `${url}/v1` });

async function embedQueries(server, texts) {
  const embeddings = { model: compileModelConfig(createDefinition(server)) };
  const vectors = await embedTexts(texts, 'query', embeddings, {
    signal: new AbortController().signal,
    recordUsage: () => {},
  });
  return vectors.map(quantizeVector);
}

test('llama-server and CTranslate2 return the same vectors', async () => {
  const texts = readQueries()
    .slice(0, 5)
    .map(({ text }) => text);
  const [expectedVectors, actualVectors] = await Promise.all([
    embedQueries(llamaServer, texts),
    embedQueries(cachingServer, texts),
  ]);
  for (const [index, vector] of actualVectors.entries())
    expect(computeCosineSimilarity(vector, expectedVectors[index])).toBeGreaterThan(0.97);
});

test('indexes a passage that has more tokens than llama-server accepts', async () => {
  const { runCli } = createCliProject({
    'agent.json': { model: 'ollama/any', task: 'Go.', knowledge: { hosts: { path: 'hosts' } } },
    'stepagent.yaml': { embeddings: createDefinition(llamaServer) },
    'hosts/addresses.txt': Array.from({ length: 150 }, (_, index) => `192.0.2.${index}`).join('\n'),
    'hosts/readme.txt': 'These are the addresses of the scanners.',
  });
  expect(await runCli('index', 'agent.json')).toMatchObject({ code: 0 });
});

// Embedding the dataset takes many minutes on a machine that has not cached its vectors.
if (IS_FULL_RUN)
  test('hybrid search reaches an nDCG@10 of 0.72 on SciFact, above either method alone', async () => {
    const { directory, runCli } = createCliProject({
      'agent.json': { model: 'ollama/any', task: 'Go.', knowledge: { papers: { path: 'papers' } } },
      'stepagent.yaml': { embeddings: createDefinition(cachingServer) },
    });
    writePapers(directory);
    expect(await runCli('index', 'agent.json')).toMatchObject({ code: 0 });
    compileAgentFile(join(directory, 'agent.json')).assets[0].writeTo(directory, 'local');

    const queries = readQueries();
    const vectors = await embedQueries(
      cachingServer,
      queries.map(({ text }) => text),
    );
    const computeMeanNdcg = (createQuery) =>
      queries.reduce((sum, { text, relevantPapers }, index) => {
        const passages = searchIndex(directory, createQuery(text, vectors[index]), CANDIDATE_COUNT);
        return sum + computeNdcg(passages, relevantPapers);
      }, 0) / queries.length;
    const keywordNdcg = computeMeanNdcg((text) => ({ text }));
    const semanticNdcg = computeMeanNdcg((_text, vector) => ({ text: '', vector }));
    const hybridNdcg = computeMeanNdcg((text, vector) => ({ text, vector }));
    process.stdout.write(
      `SciFact nDCG@10: ${JSON.stringify({ keyword: keywordNdcg, semantic: semanticNdcg, hybrid: hybridNdcg })}\n`,
    );

    expect(queries).toHaveLength(300);
    expect(semanticNdcg).toBeGreaterThanOrEqual(0.63);
    expect(hybridNdcg).toBeGreaterThanOrEqual(0.72);
    expect(hybridNdcg).toBeGreaterThan(Math.max(keywordNdcg, semanticNdcg));
  }, 3_600_000);
