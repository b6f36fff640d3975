import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { createItems, getPage } from '../workloads/pages.mjs';
import { startDynamo } from './dynamo.mjs';

export const TABLE_NAME = 'stepagent';
export const BUCKET_NAME = 'blobs';

/** Starts one loopback server for the tools' HTTP service and for stubs of the AWS operations that a run uses. */
export async function startCloud({ TABLE_KEYS, INDEXES, INDEX_SORT_KEY }) {
  const dynamo = await startDynamo({
    [TABLE_NAME]: {
      keys: [TABLE_KEYS.partition, TABLE_KEYS.sort],
      indexes: INDEXES.map((key) => [key, INDEX_SORT_KEY]),
    },
    checkpoints: { keys: ['thread_id', 'checkpoint_id'], indexes: [] },
    writes: { keys: ['thread_id_checkpoint_id_checkpoint_ns', 'task_id_idx'], indexes: [] },
  });
  const objects = new Map();
  let meter;

  const cloud = {
    /** The functions that the Lambda stub can invoke, by name. */
    functions: new Map(),
    /** The StartExecution requests that have not been consumed yet. */
    executions: [],
    /** Overrides for the stubs of AWS operations, by operation name. */
    operations: {},
    dynamo,
    /** Returns the result of `callback` with its resource `usage`. Metering writes makes them several times slower. */
    async measureUsage(callback, { shouldMeterWrites = true } = {}) {
      const writes = shouldMeterWrites ? [] : undefined;
      const usage = { reads: [], writes, objectPutCount: 0, objectGetCount: 0, objectBytesRead: 0, eventCount: 0 };
      meter = usage;
      try {
        return { ...(await callback()), usage };
      } finally {
        meter = undefined;
      }
    },
    close() {
      server.close().closeAllConnections();
      dynamo.close();
    },
  };

  function incrementMeter(key, amount = 1) {
    if (meter) meter[key] += amount;
  }

  function handleAwsOperation(operation, input) {
    if (cloud.operations[operation]) return cloud.operations[operation](input) ?? {};
    if (operation === 'GetSecretValue') return { SecretString: 'scripted' };
    if (operation === 'PutEvents') incrementMeter('eventCount');
    else if (operation === 'StartExecution') cloud.executions.push(input);
    else throw new Error(`The benchmark has no stub for the AWS operation ${operation}.`);
    return {};
  }

  function handleObjectRequest(method, key, body) {
    if (method === 'GET') {
      incrementMeter('objectGetCount');
      incrementMeter('objectBytesRead', objects.get(key).length);
      return { body: objects.get(key) };
    }
    incrementMeter('objectPutCount');
    objects.set(key, body);
    return { body: Buffer.alloc(0) };
  }

  async function routeRequest({ method, url, headers }, body) {
    const { pathname, searchParams } = new URL(url, cloud.url);
    const [, firstSegment, name, functionName] = pathname.split('/');
    const [service, operation] = headers['x-amz-target']?.split('.') ?? [];
    if (service?.startsWith('DynamoDB')) return dynamo.handleRequest(operation, JSON.parse(body), meter);
    if (operation) return { body: handleAwsOperation(operation, JSON.parse(body)) };
    if (firstSegment === BUCKET_NAME) return handleObjectRequest(method, pathname, body);
    if (firstSegment === 'items') return { body: createItems(Number(name), Number(searchParams.get('bytes'))) };
    if (name === 'functions') return { body: await cloud.functions.get(functionName).invoke(JSON.parse(body)) };
    return { body: getPage(name, searchParams.get('page'), Number(searchParams.get('bytes')) || undefined) };
  }

  const server = createServer(async (request, response) => {
    const { status = 200, body } = await routeRequest(request, await buffer(request)).catch(({ message }) => ({
      status: 400,
      body: { message },
    }));
    response.statusCode = status;
    response.setHeader('content-type', 'application/json').end(Buffer.isBuffer(body) ? body : JSON.stringify(body));
  });
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return Object.assign(cloud, { url: `http://127.0.0.1:${server.address().port}` });
}
