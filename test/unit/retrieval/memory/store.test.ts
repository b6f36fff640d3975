import { afterAll, expect, test } from '@jest/globals';
import { buildMemoryIndexItem, MAX_SEARCHED_MEMORIES } from '../../../../lib/retrieval/memory/memory-index.ts';
import { MemoryStore } from '../../../../lib/retrieval/memory/store.ts';
import { openDatabase } from '../../../../lib/runtime/local/database.ts';
import { createTempDirectory } from '../../../support/files.ts';

const database = openDatabase(createTempDirectory());
afterAll(() => database.close());

const MINUTE_MS = 60_000;
const createNote = (id, text) => ({ id, kind: 'note', runId: 'r', createdAt: 0, keptUntil: 1e13, content: { text } });

/** Simulates a process with its own cache and clock. `queriedItemCount` counts the items that its queries read. */
function createProcess(key, overrides = {}) {
  const { table } = database;
  const state = { now: 1e12, queriedItemCount: 0 };
  const tableProxy = {
    get: (item) => table.get(item),
    put: (item) => table.put(item),
    delete: (item) => table.delete(item),
    async *query(input) {
      for await (const item of table.query(input)) {
        state.queriedItemCount++;
        yield item;
      }
    },
    ...overrides,
  };
  const store = new MemoryStore(key, undefined, { table: tableProxy, now: () => state.now });
  const searchIds = async (text) => (await store.searchMemories(text, 5)).memories.map(({ id }) => id);
  return Object.assign(state, { store, searchIds });
}

test('a warm process reads only new index items, and misses neither a late write nor a deletion', async () => {
  const [writer, reader] = [createProcess('warm'), createProcess('warm')];
  for (const id of 'abcdefg') await writer.store.saveMemory(createNote(id, 'tea'));
  reader.now += 10 * MINUTE_MS;
  expect(await reader.searchIds('tea')).toEqual([...'gfedc']);

  writer.now = reader.now - MINUTE_MS / 2;
  await writer.store.saveMemory(createNote('late', 'tea'));
  await writer.store.deleteMemory('g');
  await writer.store.deleteMemory('f');
  reader.queriedItemCount = 0;
  expect(await reader.searchIds('tea')).toEqual(['late', ...'edcb']);
  expect(reader.queriedItemCount).toBe(1);
});

test('saveMemory replaces a memory with the same id, including for a process with a cached index', async () => {
  const [writer, reader] = [createProcess('again'), createProcess('again')];
  await writer.store.saveMemory(createNote('a', 'failed'));
  reader.now += 10 * MINUTE_MS;
  expect(await reader.searchIds('failed')).toEqual(['a']);
  writer.now = reader.now;
  await writer.store.saveMemory(createNote('a', 'succeeded'));
  expect([await reader.searchIds('failed'), await reader.searchIds('succeeded')]).toEqual([[], ['a']]);
});

test('two concurrent saves of one memory produce one search result', async () => {
  const [firstProcess, secondProcess] = [createProcess('race'), createProcess('race')];
  secondProcess.now += 1;
  await Promise.all([firstProcess, secondProcess].map(({ store }) => store.saveMemory(createNote('a', 'tea'))));
  expect(await firstProcess.searchIds('tea')).toEqual(['a']);
});

test('a retry completes a save that failed between its two writes', async () => {
  const putItem = (item) =>
    item.body ? database.table.put(item) : Promise.reject(new Error('Simulated write failure'));
  await expect(createProcess('crash', { put: putItem }).store.saveMemory(createNote('a', 'tea'))).rejects.toThrow(
    'Simulated write failure',
  );
  const retryProcess = createProcess('crash');
  await retryProcess.store.saveMemory(createNote('a', 'tea'));
  expect(await retryProcess.searchIds('tea')).toEqual(['a']);
});

test.each([
  [MAX_SEARCHED_MEMORIES, false],
  [MAX_SEARCHED_MEMORIES + 5, true],
])(
  'with %d run summaries, searchMemories returns an older note, and hasUnsearchedMemories is %s',
  async (runCount, hasUnsearchedMemories) => {
    async function* queryItems(input) {
      if (input.ExpressionAttributeValues[':from'] !== 'run#') return yield* database.table.query(input);
      for (let index = 0; index < runCount; index++)
        yield buildMemoryIndexItem(
          'full',
          { ...createNote(`r${index}`, 'coffee'), kind: 'run' },
          1e12 + runCount - index,
        );
    }
    const reader = createProcess('full', { query: queryItems });
    await reader.store.saveMemory(createNote('old', 'tea'));
    reader.now += 10 * MINUTE_MS;
    expect(await reader.store.searchMemories('tea', 5)).toMatchObject({
      memories: [{ id: 'old' }],
      hasUnsearchedMemories,
    });
  },
);
