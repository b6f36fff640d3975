// Prints the long-term memory metrics in docs/development/benchmarks.md.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { CreateTableCommand, DynamoDBClient } from '@aws-sdk/client-dynamodb';
import dynalite from 'dynalite';
import { createSdkTableClient } from '../../lib/io/storage/sdk-table-client.ts';
import { Table } from '../../lib/io/storage/table.ts';
import { MemoryStore } from '../../lib/retrieval/memory/store.ts';

const MEMORY_COUNT = 10_000;
const WORD_COUNT = 150;

async function startServer(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `http://127.0.0.1:${server.address().port}`;
}

const createEmbedding = () => Array.from({ length: 256 }, () => Math.random() - 0.5);
const baseUrl = await startServer(
  createServer((_request, response) =>
    response
      .setHeader('content-type', 'application/json')
      .end(JSON.stringify({ data: [{ embedding: createEmbedding() }] })),
  ),
);
const client = new DynamoDBClient({
  endpoint: await startServer(dynalite({ createTableMs: 0 })),
  region: 'local',
  credentials: { accessKeyId: 'local', secretAccessKey: 'local' },
});
await client.send(
  new CreateTableCommand({
    TableName: 'memories',
    BillingMode: 'PAY_PER_REQUEST',
    AttributeDefinitions: ['pk', 'sk'].map((AttributeName) => ({ AttributeName, AttributeType: 'S' })),
    KeySchema: [
      { AttributeName: 'pk', KeyType: 'HASH' },
      { AttributeName: 'sk', KeyType: 'RANGE' },
    ],
  }),
);
let [capacityUnits, requestCount] = [0, 0];
client.middlewareStack.add(
  (next) => async (args) => {
    const result = await next({ ...args, input: { ...args.input, ReturnConsumedCapacity: 'TOTAL' } });
    capacityUnits += result.output.ConsumedCapacity.CapacityUnits;
    requestCount++;
    return result;
  },
  { step: 'initialize' },
);

/** Generates `wordCount` words with a Zipf distribution, as in natural language. */
const generateWords = (wordCount) =>
  Array.from({ length: wordCount }, () => `w${Math.floor(20_000 ** Math.random())}`).join(' ');
let nowMs = Date.now();
const createMemoryStore = (table, embeddings) =>
  new MemoryStore(`memory#${'0'.repeat(32)}`, embeddings, { table, now: () => nowMs, recordUsage() {} });

async function measureOperation(operation) {
  [capacityUnits, requestCount] = [0, 0];
  const startedAt = performance.now();
  await operation();
  return { durationMs: Math.round(performance.now() - startedAt), units: capacityUnits, requestCount };
}

const embeddings = { model: { provider: 'compatible', name: 'random', baseUrl }, tag: 'random' };
const writer = createMemoryStore(new Table(createSdkTableClient(client), 'memories'), embeddings);
const saveMemory = (index) => {
  nowMs += 60_000;
  const id = String(index).padStart(12, '0');
  return writer.saveMemory({
    id,
    kind: 'run',
    runId: id,
    createdAt: nowMs,
    keptUntil: 1e13,
    content: { text: generateWords(WORD_COUNT) },
  });
};
for (let index = 1; index < MEMORY_COUNT; index++) await saveMemory(index);
const saveMetrics = await measureOperation(() => saveMemory(0));

const reader = createMemoryStore(new Table(createSdkTableClient(client), 'memories'), embeddings);
const measureSearch = () => measureOperation(() => reader.searchMemories(generateWords(8), 5));
const coldMetrics = await measureSearch();
const warmSamples = [];
for (let index = 0; index < 51; index++) warmSamples.push(await measureSearch());
console.table({
  saving: saveMetrics,
  cold: coldMetrics,
  'warm (median)': warmSamples.sort((a, b) => a.durationMs - b.durationMs)[25],
});
process.exit();
