import { promisify } from 'node:util';
import type { ClassicLevel } from 'classic-level';
import createTable from 'dynalite/actions/createTable.js';
import deleteItem from 'dynalite/actions/deleteItem.js';
import describeTable from 'dynalite/actions/describeTable.js';
import getItem from 'dynalite/actions/getItem.js';
import putItem from 'dynalite/actions/putItem.js';
import query from 'dynalite/actions/query.js';
import scan from 'dynalite/actions/scan.js';
import updateItem from 'dynalite/actions/updateItem.js';
import storage from 'dynalite/db/index.js';
import createTableRules from 'dynalite/validations/createTable.js';
import deleteItemRules from 'dynalite/validations/deleteItem.js';
import describeTableRules from 'dynalite/validations/describeTable.js';
import getItemRules from 'dynalite/validations/getItem.js';
import validations from 'dynalite/validations/index.js';
import putItemRules from 'dynalite/validations/putItem.js';
import queryRules from 'dynalite/validations/query.js';
import scanRules from 'dynalite/validations/scan.js';
import updateItemRules from 'dynalite/validations/updateItem.js';
import { BackgroundTasks } from '../../core/util/background-tasks.ts';
import type { RequestSender } from './table-client.ts';

type Callback<T> = (error: Error | null | undefined, value?: T) => void;
type DynaliteAction = (store: DynaliteStore, input: object, callback: Callback<object>) => void;
type DynaliteItem = object | null | undefined;
interface DynaliteStore {
  db: ClassicLevel;
  getTable(name: string, ...args: unknown[]): void;
}
interface DynaliteStorage {
  updateIndexes(
    store: object,
    table: object,
    oldItem: DynaliteItem,
    newItem: DynaliteItem,
    callback: (error?: Error) => void,
  ): void;
}

/** Dynalite's actions are called directly, because its HTTP handler costs more CPU time than most of them do. */
const OPERATIONS = new Map<string, [DynaliteAction, { types: object; custom?: object }]>([
  ['CreateTable', [createTable, createTableRules]],
  ['DeleteItem', [deleteItem, deleteItemRules]],
  ['DescribeTable', [describeTable, describeTableRules]],
  ['GetItem', [getItem, getItemRules]],
  ['PutItem', [putItem, putItemRules]],
  ['Query', [query, queryRules]],
  ['Scan', [scan, scanRules]],
  ['UpdateItem', [updateItem, updateItemRules]],
]);

patchIndexUpdates(storage);

export interface Dynalite {
  sendRequest: RequestSender;
  /** Waits for the requests in progress, and then closes the database. */
  close(): Promise<void>;
}

/** Opens the LevelDB database at `path` as a DynamoDB table store. */
export function openDynalite(path: string): Dynalite {
  const store: DynaliteStore = storage.create({ path, createTableMs: 0 });
  patchIterators(store.db);
  cacheTableDefinitions(store);
  const activeRequests = new BackgroundTasks();
  return {
    sendRequest(operation, input) {
      const outputPromise = runOperation(store, operation, input);
      activeRequests.addTask(outputPromise.catch(() => {}));
      return outputPromise;
    },
    async close() {
      // Dynalite throws an uncaught exception if its database closes during a request.
      await activeRequests.waitForTasks();
      await store.db.close();
    },
  };
}

async function runOperation(store: DynaliteStore, operation: string, input: object): Promise<object> {
  const [action, rules] = OPERATIONS.get(operation) ?? [];
  if (!action || !rules) throw new Error(`The local table does not support the operation ${operation}.`);
  try {
    const checkedInput = validations.checkTypes(input, rules.types);
    validations.checkValidations(checkedInput, rules.types, rules.custom, store);
    return (await promisify(action)(store, checkedInput)) ?? {};
  } catch (error) {
    const { body } = error as { body?: { __type: string; message?: string; Message?: string } };
    if (!body) throw error;
    throw Object.assign(new Error(body.message ?? body.Message), { name: body.__type.split('#').at(-1) });
  }
}

/** Dynalite reads the table's definition from disk for each request, although that of an active table never changes. */
function cacheTableDefinitions(store: DynaliteStore): void {
  const { getTable } = store;
  const tables = new Map<string, object>();
  store.getTable = (name, ...args) => {
    const callback = args.pop() as Callback<object>;
    if (tables.has(name)) return callback(null, tables.get(name));
    getTable(name, ...args, (error: Error | null, table?: { TableStatus: string }) => {
      if (table?.TableStatus === 'ACTIVE') tables.set(name, table);
      callback(error, table);
    });
  };
}

/**
 * Dynalite ends each query by calling `return` on its iterator, if it has that method, and Level's iterators do not.
 * Each unclosed iterator would retain a snapshot of the database, in memory and on disk, until the process exits.
 */
function patchIterators(database: ClassicLevel): void {
  const openIterator = database.values.bind(database);
  database.values = (options: object = {}) => {
    const iterator = openIterator(options);
    return Object.assign(iterator, { return: () => iterator.close() });
  };
}

/**
 * Dynalite deletes an item's old index entries before it puts the new ones. If the process were killed in between, an
 * ended run would be listed as running, and be absent from the index that reconciliation reads. The patch puts the
 * new entries first.
 */
function patchIndexUpdates(storage: DynaliteStorage): void {
  const { updateIndexes } = storage;
  storage.updateIndexes = (store, table, oldItem, newItem, callback) =>
    updateIndexes(store, table, null, newItem, (error) =>
      error || !oldItem ? callback(error) : updateIndexes(store, table, oldItem, newItem, callback),
    );
}
