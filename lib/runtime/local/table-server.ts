import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { CreateTableInput, DescribeTableOutput } from '@aws-sdk/client-dynamodb';
import { ClassicLevel } from 'classic-level';
import { INDEX_SORT_KEY, INDEXES, TABLE_KEYS } from '../../io/storage/layout.ts';
import { type Dynalite, openDynalite } from './dynalite.ts';
import { COMPACT_OPERATION, type RequestSender, TABLE_NAME } from './table-client.ts';
import { recoverRewrite, rewriteDatabase } from './table-compaction.ts';
import { type ServerAddress, serveRequests } from './table-http.ts';

export interface TableServer {
  /** Where other processes send their requests. */
  address: ServerAddress;
  /** Handles a request of this process, without a socket. */
  sendRequest: RequestSender;
  stop(): Promise<void>;
}

/** Serves the table in `dataDirectory` once it is active. Returns undefined if another process holds the lock. */
export async function startTableServer(dataDirectory: string): Promise<TableServer | undefined> {
  // LevelDB uses an operating system lock, which is released on any process exit.
  const lock = new ClassicLevel(join(dataDirectory, 'table.lock'));
  try {
    await lock.open();
  } catch (error) {
    if ((error as { cause?: { code?: string } }).cause?.code === 'LEVEL_LOCKED') return undefined;
    throw error;
  }
  const path = join(dataDirectory, 'table');
  await recoverRewrite(path);
  // Requests await `storePromise` while the database is rewritten.
  let storePromise = Promise.resolve(await openActiveTable(path));

  const sendRequest: RequestSender = async (operation, input) => {
    if (operation !== COMPACT_OPERATION) return (await storePromise).sendRequest(operation, input);
    const rewritePromise = storePromise.then((store) => store.close()).then(() => rewriteDatabase(path));
    storePromise = rewritePromise.catch(() => recoverRewrite(path)).then(() => openDynalite(path));
    await rewritePromise;
    return {};
  };
  const listener = await serveRequests(sendRequest);
  return {
    address: listener.address,
    sendRequest,
    async stop() {
      await listener.close();
      await (await storePromise).close();
      await lock.close();
    },
  };
}

/** Dynalite activates a new table from a timer, and returns "Requested resource not found" until that has fired. */
async function openActiveTable(path: string): Promise<Dynalite> {
  const store = openDynalite(path);
  const status = await getTableStatus(store);
  if (status === 'CREATING') {
    // The creating process exited before the timer fired, so the table is empty and will never become active.
    await store.close();
    await rm(path, { recursive: true });
    return openActiveTable(path);
  }
  if (status === undefined) {
    await store.sendRequest('CreateTable', buildTableDefinition());
    while ((await getTableStatus(store)) === 'CREATING') await sleep(1);
  }
  return store;
}

/** Returns undefined if the table does not exist. */
async function getTableStatus(store: Dynalite): Promise<string | undefined> {
  try {
    const output: DescribeTableOutput = await store.sendRequest('DescribeTable', { TableName: TABLE_NAME });
    return output.Table?.TableStatus;
  } catch (error) {
    if ((error as Error).name === 'ResourceNotFoundException') return undefined;
    throw error;
  }
}

function buildTableDefinition(): CreateTableInput {
  const buildKeySchema = (partitionKey: string, sortKey: string) => [
    { AttributeName: partitionKey, KeyType: 'HASH' as const },
    { AttributeName: sortKey, KeyType: 'RANGE' as const },
  ];
  const attributes = [TABLE_KEYS.partition, TABLE_KEYS.sort, INDEX_SORT_KEY, ...INDEXES];
  return {
    TableName: TABLE_NAME,
    BillingMode: 'PAY_PER_REQUEST',
    AttributeDefinitions: attributes.map((AttributeName) => ({ AttributeName, AttributeType: 'S' })),
    KeySchema: buildKeySchema(TABLE_KEYS.partition, TABLE_KEYS.sort),
    GlobalSecondaryIndexes: INDEXES.map((IndexName) => ({
      IndexName,
      KeySchema: buildKeySchema(IndexName, INDEX_SORT_KEY),
      Projection: { ProjectionType: 'ALL' },
    })),
  };
}
