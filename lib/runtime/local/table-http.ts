import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { type Agent, createServer, type IncomingMessage, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { setImmediate } from 'node:timers/promises';
import { BackgroundTasks } from '../../core/util/background-tasks.ts';
import { parseJson, stringifyJson } from '../../core/util/json.ts';
import type { RequestSender } from './table-client.ts';

const TOKEN_HEADER = 'x-stepagent-token';
const TARGET_HEADER = 'x-amz-target';
const TARGET_PREFIX = 'DynamoDB_20120810.';
/** The code of the error for a wrong token, which means that another server now has the port. */
const FORBIDDEN_CODE = 'FORBIDDEN';

export interface ServerAddress {
  port: number;
  token: string;
}

interface RequestListener {
  address: ServerAddress;
  /** Rejects new requests, and waits until those in progress have their responses. */
  close(): Promise<void>;
}

/** Passes the requests of other processes to `sendRequest`. They are in DynamoDB's protocol, without a signature. */
export async function serveRequests(sendRequest: RequestSender): Promise<RequestListener> {
  const token = randomBytes(24).toString('hex');
  const activeRequests = new BackgroundTasks();
  let isClosing = false;

  async function buildResponse(operation: string, body: string): Promise<[number, object]> {
    try {
      return [200, await sendRequest(operation, parseJson(body))];
    } catch (error) {
      return [400, { __type: (error as Error).name, message: (error as Error).message }];
    }
  }
  const server = createServer(async (incomingMessage, response) => {
    // Other users and web pages can reach loopback.
    if (incomingMessage.headers[TOKEN_HEADER] !== token) return void response.writeHead(403).end();
    // The body is read first, so that a client that exits or is suspended in mid-request cannot block `close`.
    const body = await text(incomingMessage).catch(() => undefined);
    // The client then sends the request to the next server.
    if (body === undefined || isClosing) return void response.destroy();
    const operation = String(incomingMessage.headers[TARGET_HEADER]).replace(TARGET_PREFIX, '');
    activeRequests.addTask(
      buildResponse(operation, body).then(
        ([status, output]) => void response.writeHead(status).end(stringifyJson(output)),
      ),
    );
  });
  // After a long computation in the client's process, the idle timer would close a connection that a request is reusing.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    address: { port: (server.address() as AddressInfo).port, token },
    async close() {
      isClosing = true;
      await activeRequests.waitForTasks();
      // A response is written to its socket on the next tick.
      await setImmediate();
      server.close().closeAllConnections();
    },
  };
}

/** Sends one request to the server of another process. */
export async function postRequest(
  agent: Agent,
  { port, token }: ServerAddress,
  operation: string,
  input: object,
): Promise<object> {
  const headers = { [TOKEN_HEADER]: token, [TARGET_HEADER]: `${TARGET_PREFIX}${operation}` };
  const response = await new Promise<IncomingMessage>((resolve, reject) =>
    request({ agent, host: '127.0.0.1', port, method: 'POST', headers }, resolve)
      .on('error', reject)
      .end(stringifyJson(input)),
  );
  const body = await text(response);
  if (response.statusCode === 403)
    throw Object.assign(new Error(`The server on port ${port} rejected the table's token.`), { code: FORBIDDEN_CODE });
  if (response.statusCode === 200) return parseJson(body);
  const { __type: name, message } = parseJson<{ __type: string; message: string }>(body);
  throw Object.assign(new Error(message), { name });
}

/** Returns true if `postRequest` threw `error` because the server has exited or is exiting. */
export function isServerUnavailableError(error: unknown): boolean {
  return ['ECONNREFUSED', 'ECONNRESET', 'EPIPE', FORBIDDEN_CODE].includes((error as { code?: string }).code ?? '');
}
