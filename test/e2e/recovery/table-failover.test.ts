import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterEach, expect, jest, test } from '@jest/globals';
import { ClassicLevel } from 'classic-level';
import { buildShardKey } from '../../../lib/io/storage/keys.ts';
import { openDatabase } from '../../../lib/runtime/local/database.ts';
import { createTempDirectory } from '../../support/files.ts';

const ITEM_KEY = { pk: 'partition', sk: 'item' };

afterEach(() => jest.restoreAllMocks());

async function openServingDatabase() {
  const dataDirectory = createTempDirectory();
  const database = openDatabase(dataDirectory);
  await database.table.get(ITEM_KEY);
  return { dataDirectory, database };
}

/** Delays each LevelDB read by 200 ms, and resolves when the first one starts. */
function delayReads() {
  const { promise, resolve } = Promise.withResolvers();
  const { _get } = ClassicLevel.prototype;
  jest.spyOn(ClassicLevel.prototype, '_get').mockImplementation(async function (...args) {
    resolve();
    const value = await _get.apply(this, args);
    await sleep(200);
    return value;
  });
  return promise;
}

function startPutRequest(dataDirectory) {
  const { port, token } = JSON.parse(readFileSync(join(dataDirectory, 'table.json'), 'utf8'));
  const headers = {
    'x-stepagent-token': token,
    'content-type': 'application/x-amz-json-1.0',
    'x-amz-target': 'DynamoDB_20120810.PutItem',
    'x-amz-date': '20270101T000000Z',
    authorization: 'AWS4-HMAC-SHA256 Credential=a, SignedHeaders=b, Signature=c',
  };
  return request({ host: '127.0.0.1', port, method: 'POST', headers }).on('error', () => {});
}

test('a conditional write in progress is applied once and reported as applied when its server closes', async () => {
  const { dataDirectory, database } = await openServingDatabase();
  const clientDatabase = openDatabase(dataDirectory);
  await clientDatabase.table.get(ITEM_KEY);
  const readStartPromise = delayReads();
  const writePromise = clientDatabase.table.put({ ...ITEM_KEY, value: 1 }, { expression: 'attribute_not_exists(pk)' });
  await readStartPromise;
  const closePromise = database.close();
  const readPromise = writePromise.then(() => clientDatabase.table.get(ITEM_KEY));

  expect(await Promise.all([writePromise, readPromise, closePromise])).toMatchObject([true, { value: 1 }, undefined]);
  await clientDatabase.close();
});

test('a compaction waits for the write of a client that has disconnected', async () => {
  const { dataDirectory, database } = await openServingDatabase();
  const readStartPromise = delayReads();
  const putRequest = startPutRequest(dataDirectory);
  putRequest.end(JSON.stringify({ TableName: 'stepagent', Item: { pk: { S: ITEM_KEY.pk }, sk: { S: ITEM_KEY.sk } } }));
  await readStartPromise;
  putRequest.destroy();
  await database.compact();

  expect(await database.table.get(ITEM_KEY)).toEqual(ITEM_KEY);
  await database.close();
});

test('an incomplete request body blocks neither compact nor close', async () => {
  const { dataDirectory, database } = await openServingDatabase();
  const putRequest = startPutRequest(dataDirectory);
  await new Promise((resolve) => putRequest.write('{"TableName":', resolve));
  expect(await database.table.get(ITEM_KEY)).toBeUndefined();
  await database.compact();

  const [[error]] = await Promise.all([once(putRequest, 'error'), database.close()]);
  expect(error.code).toBe('ECONNRESET');
});

test('a request is resent to the next server even if the client process was suspended for longer than the timeout', async () => {
  const { dataDirectory, database } = await openServingDatabase();
  const clientDatabase = openDatabase(dataDirectory);
  await clientDatabase.table.put({ ...ITEM_KEY, value: 1 });
  await database.close();
  let now = Date.now();
  jest.spyOn(Date, 'now').mockImplementation(() => (now += 60_000));

  expect(await clientDatabase.table.get(ITEM_KEY)).toMatchObject({ value: 1 });
  await clientDatabase.close();
});

test('a request after close fails, and does not start a server', async () => {
  const { dataDirectory, database } = await openServingDatabase();
  const clientDatabase = openDatabase(dataDirectory);
  await clientDatabase.close();
  await database.close();

  await expect(clientDatabase.table.get(ITEM_KEY)).rejects.toThrow('is closed');
  expect(existsSync(join(dataDirectory, 'table.json'))).toBe(false);
});

test('put deletes an old index entry only after it writes the new index entries', async () => {
  const { database } = await openServingDatabase();
  const item = { ...ITEM_KEY, position: '1', allRuns: buildShardKey(0) };
  await database.table.put({ ...item, openRuns: buildShardKey(0), status: 'running' });
  const putSpy = jest.spyOn(ClassicLevel.prototype, '_put');
  const deleteSpy = jest.spyOn(ClassicLevel.prototype, '_del');
  await database.table.put({ ...item, status: 'succeeded' });

  expect(deleteSpy.mock.calls).toEqual([[expect.stringContaining('~openRuns~'), expect.anything()]]);
  expect(putSpy.mock.calls[0].slice(0, 2)).toEqual([
    expect.stringContaining('~allRuns~'),
    expect.stringContaining('succeeded'),
  ]);
  expect(putSpy.mock.invocationCallOrder[0]).toBeLessThan(deleteSpy.mock.invocationCallOrder[0]);
  await database.close();
});
