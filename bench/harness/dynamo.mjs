import { once } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import dynalite from 'dynalite';
import { decompressRecord } from '../../lib/runs/log/record-compression.ts';
import { sumValues } from './statistics.mjs';

const READ_OPERATIONS = ['GetItem', 'Query', 'Scan', 'BatchGetItem'];

/**
 * Starts Dynalite with capacity metering. Dynalite omits index writes and failed conditions, so write units are
 * computed here by DynamoDB's rules, from each item before and after the write. `tables` maps a name to `{ keys,
 * indexes }`, where each key schema is a pair of attribute names. Every index projects all attributes.
 */
export async function startDynamo(tables) {
  const server = dynalite({ createTableMs: 0 });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  async function sendRequest(operation, input) {
    const response = await fetch(`http://127.0.0.1:${server.address().port}`, {
      method: 'POST',
      headers: {
        'content-type': 'application/x-amz-json-1.0',
        'x-amz-target': `DynamoDB_20120810.${operation}`,
        'x-amz-date': '20260101T000000Z',
        authorization: 'AWS4-HMAC-SHA256 Credential=bench, SignedHeaders=host, Signature=bench',
      },
      body: JSON.stringify(input),
    });
    return { status: response.status, body: await response.json() };
  }
  for (const [name, table] of Object.entries(tables))
    await sendRequest('CreateTable', buildTableDefinition(name, table));

  async function meterRead(operation, input, meter) {
    const result = await sendRequest(operation, { ...input, ReturnConsumedCapacity: 'TOTAL' });
    const { ConsumedCapacity = [], ...body } = result.body;
    const units = sumValues([ConsumedCapacity].flat().map(({ CapacityUnits }) => CapacityUnits));
    const items = [body.Item, body.Items, Object.values(body.Responses ?? {})].flat(3);
    meter.reads.push({
      units: Math.max(units, input.ConsistentRead ? 1 : 0.5),
      bytes: sumValues(items.map(computeItemBytes)),
    });
    return { status: result.status, body };
  }

  async function meterWrite(operation, input, meter) {
    const targets = listWriteTargets(input).map(([TableName, item]) => {
      const Key = Object.fromEntries(tables[TableName].keys.map((key) => [key, item[key]]));
      return { TableName, Key };
    });
    const readTargets = () =>
      Promise.all(targets.map(async (target) => (await sendRequest('GetItem', target)).body.Item));
    const oldItems = await readTargets();
    const result = await sendRequest(operation, input);
    for (const [targetIndex, newItem] of (await readTargets()).entries()) {
      const { TableName } = targets[targetIndex];
      const indexUnits = sumValues(
        tables[TableName].indexes.map((index) => computeIndexUnits(index, oldItems[targetIndex], newItem)),
      );
      meter.writes.push({
        label: result.status === 200 ? getItemLabel(TableName, newItem ?? oldItems[targetIndex]) : 'rejected',
        bytes: computeItemBytes(newItem),
        addedBytes: computeItemBytes(newItem) - computeItemBytes(oldItems[targetIndex]),
        units: computeWriteUnits(oldItems[targetIndex], newItem) + indexUnits,
        indexUnits,
      });
    }
    return result;
  }

  let lastWrite = Promise.resolve();
  return {
    /** Sends additional GetItem requests only if `meter.writes` is set. */
    handleRequest(operation, input, meter) {
      if (!meter) return sendRequest(operation, input);
      if (READ_OPERATIONS.includes(operation)) return meterRead(operation, input, meter);
      if (!meter.writes) return sendRequest(operation, input);
      // Writes are serialized, so that no other write occurs between a write and the reads of its item.
      const runWrite = () => meterWrite(operation, input, meter);
      lastWrite = lastWrite.then(runWrite, runWrite);
      return lastWrite;
    },
    close: () => server.close(() => {}),
  };
}

function buildTableDefinition(TableName, { keys, indexes }) {
  const toKeySchema = (pair) =>
    pair.map((AttributeName, keyIndex) => ({ AttributeName, KeyType: keyIndex ? 'RANGE' : 'HASH' }));
  const attributes = [...new Set([keys, ...indexes].flat())];
  const secondaryIndexes = indexes.map((pair) => ({
    IndexName: pair[0],
    KeySchema: toKeySchema(pair),
    Projection: { ProjectionType: 'ALL' },
  }));
  return {
    TableName,
    BillingMode: 'PAY_PER_REQUEST',
    AttributeDefinitions: attributes.map((AttributeName) => ({ AttributeName, AttributeType: 'S' })),
    KeySchema: toKeySchema(keys),
    GlobalSecondaryIndexes: secondaryIndexes.length > 0 ? secondaryIndexes : undefined,
  };
}

function listWriteTargets({ TableName, Item, Key, RequestItems }) {
  if (!RequestItems) return [[TableName, Item ?? Key]];
  return Object.entries(RequestItems).flatMap(([table, requests]) =>
    requests.map(({ PutRequest, DeleteRequest }) => [table, PutRequest?.Item ?? DeleteRequest.Key]),
  );
}

/** A write costs one unit per KB of the larger of the old and new items, with a minimum of one. */
function computeWriteUnits(...items) {
  return Math.max(1, ...items.map((item) => Math.ceil(computeItemBytes(item) / 1024)));
}

/** Computes the write units of one index. A change to its `keys` is billed as a delete and a put. */
function computeIndexUnits(keys, oldItem, newItem) {
  const entries = [oldItem, newItem].filter((item) => keys.every((key) => item?.[key]));
  if (entries.length === 0 || isDeepStrictEqual(oldItem, newItem)) return 0;
  const isKeyChanged = entries.length === 2 && keys.some((key) => oldItem[key].S !== newItem[key].S);
  return isKeyChanged ? computeWriteUnits(oldItem) + computeWriteUnits(newItem) : computeWriteUnits(...entries);
}

function computeItemBytes(item) {
  return sumValues(
    Object.entries(item ?? {}).map(([name, value]) => Buffer.byteLength(name) + computeValueBytes(value)),
  );
}

function computeValueBytes(attributeValue) {
  const [[type, value]] = Object.entries(attributeValue);
  if (type === 'S') return Buffer.byteLength(value);
  if (type === 'B') return Buffer.byteLength(value, 'base64');
  if (type === 'N') return 1 + Math.ceil(value.replace(/\D/g, '').length / 2);
  if (type === 'M') return 3 + Object.keys(value).length + computeItemBytes(value);
  if (type === 'L') return 3 + value.length + sumValues(value.map(computeValueBytes));
  return Array.isArray(value) ? sumValues(value.map((member) => computeValueBytes({ [type[0]]: member }))) : 1;
}

/** Returns the record type or item kind for a Stepagent item, and the table name for a peer's item. */
function getItemLabel(table, item) {
  if (!item?.pk) return table;
  const [partitionKeyPrefix] = item.pk.S.split('#');
  const [sortKeyPrefix] = item.sk.S.split('#');
  return (
    /"type":"(\w+)"/.exec(
      item.body?.S ?? (item.packed && decompressRecord(Buffer.from(item.packed.B, 'base64'))),
    )?.[1] ?? (partitionKeyPrefix === 'run' ? sortKeyPrefix : partitionKeyPrefix)
  );
}
