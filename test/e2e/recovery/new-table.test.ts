import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { afterEach, expect, jest, test } from '@jest/globals';
import { openDatabase } from '../../../lib/runtime/local/database.ts';
import { createTempDirectory } from '../../support/files.ts';

const ITEM_KEY = { pk: 'partition', sk: 'item' };

afterEach(() => jest.restoreAllMocks());

async function writeAndReadItem(dataDirectory) {
  const { table, close: closeDatabase } = openDatabase(dataDirectory);
  try {
    await table.put({ ...ITEM_KEY, value: 1 });
    return await table.get(ITEM_KEY);
  } finally {
    await closeDatabase();
  }
}

test('the first write to a new data directory waits until the table is active', async () => {
  // Dynalite activates the table from a 0 ms timer, which fires late under CPU load.
  const { setTimeout } = globalThis;
  jest
    .spyOn(globalThis, 'setTimeout')
    .mockImplementation((callback, delayMs, ...args) => setTimeout(callback, delayMs === 0 ? 300 : delayMs, ...args));
  expect(await writeAndReadItem(createTempDirectory())).toMatchObject({ value: 1 });
});

test('openDatabase recovers a table that an exited process left in status CREATING', async () => {
  const dataDirectory = createTempDirectory();
  const createTableScript = `
    const server = require('dynalite')({ path: process.argv[1], createTableMs: 60000 });
    const { DynamoDB } = require('@aws-sdk/client-dynamodb');
    server.listen(0, '127.0.0.1', async () => {
      const endpoint = 'http://127.0.0.1:' + server.address().port;
      await new DynamoDB({ endpoint, region: 'local', credentials: { accessKeyId: 'a', secretAccessKey: 'b' } }).createTable({
        TableName: 'stepagent',
        BillingMode: 'PAY_PER_REQUEST',
        AttributeDefinitions: [{ AttributeName: 'pk', AttributeType: 'S' }],
        KeySchema: [{ AttributeName: 'pk', KeyType: 'HASH' }],
      });
      process.exit();
    });`;
  execFileSync(process.execPath, ['--input-type=commonjs', '-e', createTableScript, join(dataDirectory, 'table')]);
  expect(await writeAndReadItem(dataDirectory)).toMatchObject({ value: 1 });
});
