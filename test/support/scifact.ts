import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { compileAgentFile } from '../../lib/compiler/index.ts';
import { buildIndex } from '../../lib/retrieval/knowledge/build.ts';
import { resolveCollection } from '../../lib/retrieval/knowledge/index-file.ts';
import { searchIndex } from '../../lib/retrieval/knowledge/search.ts';
import { getCorpusPath } from './corpus.ts';

const readLines = (name) => readFileSync(getCorpusPath('retrieval', name), 'utf8').trim().split(/\r?\n/);

function measureDuration(operation) {
  const startedAt = performance.now();
  return { value: operation(), durationMs: performance.now() - startedAt };
}

/** Saves the abstracts as Markdown files in `directory`/papers. */
export function writePapers(directory) {
  mkdirSync(join(directory, 'papers'));
  for (const { _id, title, text } of readLines('corpus.jsonl').map((line) => JSON.parse(line))) {
    writeFileSync(join(directory, 'papers', `${_id}.md`), `# ${title}\n\n${text}\n`);
  }
}

/** Each query's `text`, and the file names of the papers that are judged relevant to it. */
export function readQueries() {
  const judgements = readLines('qrels.tsv').map((line) => line.split('\t'));
  return readLines('queries.jsonl').map((line) => {
    const { _id, text } = JSON.parse(line);
    return { text, relevantPapers: judgements.flatMap(([query, paper]) => (query === _id ? [`${paper}.md`] : [])) };
  });
}

/** nDCG@10 of the papers that the ranked `passages` come from. */
export function computeNdcg(passages, relevantPapers) {
  const computeGain = (papers) =>
    papers
      .slice(0, 10)
      .reduce((sum, paper, rank) => sum + Number(relevantPapers.includes(paper)) / Math.log2(rank + 2), 0);
  return computeGain([...new Set(passages.map(({ location }) => location))]) / computeGain(relevantPapers);
}

/** Saves the abstracts in `directory`, then indexes, deploys and searches them by keywords. */
export async function scoreScifact(directory) {
  writePapers(directory);
  const file = join(directory, 'agent.json');
  writeFileSync(file, JSON.stringify({ model: 'ollama/any', task: 'Go.', knowledge: { papers: { path: 'papers' } } }));
  const startedAt = performance.now();
  const { readCount, passageCount } = await buildIndex(resolveCollection(directory, 'papers'), {});
  const indexMs = performance.now() - startedAt;
  const compileMeasurement = measureDuration(() => compileAgentFile(file));
  const packMeasurement = measureDuration(() => compileMeasurement.value.assets[0].writeTo(directory, 'local'));

  const queries = readQueries().map(({ text, relevantPapers }) => {
    const { value, durationMs } = measureDuration(() => searchIndex(directory, { text }, 40));
    return { durationMs, ndcg: computeNdcg(value, relevantPapers) };
  });
  const [coldMs, ...warmDurations] = queries.map(({ durationMs }) => durationMs);
  warmDurations.sort((a, b) => a - b);
  return {
    fileCount: readCount,
    passageCount,
    queryCount: queries.length,
    ndcg: queries.reduce((sum, { ndcg }) => sum + ndcg, 0) / queries.length,
    indexMs,
    compileMs: compileMeasurement.durationMs,
    packMs: packMeasurement.durationMs,
    coldMs,
    medianMs: warmDurations[Math.floor(warmDurations.length / 2)],
    p95Ms: warmDurations[Math.floor(warmDurations.length * 0.95)],
  };
}
