import { readFile, rm, writeFile } from 'node:fs/promises';
import { Agent, get } from 'node:http';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseJson, stringifyJson } from '../../core/util/json.ts';
import { Table } from '../../io/storage/table.ts';
import { COMPACT_OPERATION, createTableClient, type RequestSender, TABLE_NAME } from './table-client.ts';
import { isServerUnavailableError, postRequest, type ServerAddress } from './table-http.ts';
import { startTableServer, type TableServer } from './table-server.ts';

const CONNECT_TIMEOUT_MS = 20_000;
const RETRY_DELAY_MS = 20;
const PING_INTERVAL_MS = 2000;
const MAX_SOCKETS = 50;

export interface LocalDatabase {
  table: Table;
  /** Removes deleted items from the table's files, in time proportional to the table's size. */
  compact(): Promise<void>;
  close(): Promise<void>;
}

/**
 * Opens the table in dynalite. Only one process can lock `dataDirectory`, so that process serves the others on
 * loopback. When it exits, the next process that accesses the table becomes the server.
 */
export function openDatabase(dataDirectory: string): LocalDatabase {
  const addressFile = join(dataDirectory, 'table.json');
  const agent = new Agent({ keepAlive: true, maxSockets: MAX_SOCKETS });
  let embeddedServer: TableServer | undefined;
  let connectionPromise: Promise<RequestSender | undefined> | undefined;
  let isClosed = false;

  async function findOrStartServer(): Promise<RequestSender | undefined> {
    embeddedServer = await startTableServer(dataDirectory);
    if (embeddedServer) {
      await writeFile(addressFile, stringifyJson(embeddedServer.address), { mode: 0o600 });
      return embeddedServer.sendRequest;
    }
    // `addressFile` is missing or partially written while another process is starting or exiting.
    const address = await readFile(addressFile, 'utf8')
      .then((text) => parseJson<ServerAddress>(text))
      .catch(() => undefined);
    return (
      address &&
      ((operation, input) =>
        waitForServerResponse(postRequest(agent, address, operation, input), address, dataDirectory))
    );
  }

  const routeRequest: RequestSender = async (operation, input) => {
    // Only the delays count toward the timeout, since this process may itself be suspended during a request.
    for (let totalDelayMs = 0; totalDelayMs < CONNECT_TIMEOUT_MS; totalDelayMs += RETRY_DELAY_MS) {
      // A retry after `close` could start a server that nothing stops.
      if (isClosed) throw new Error(`The table in ${dataDirectory} is closed.`);
      connectionPromise ??= findOrStartServer();
      const attemptedConnectionPromise = connectionPromise;
      const sendRequest = await attemptedConnectionPromise;
      try {
        if (sendRequest && !isClosed) return await sendRequest(operation, input);
      } catch (error) {
        // A retry is safe, since every write is conditional or idempotent.
        if (!isServerUnavailableError(error)) throw error;
      }
      if (connectionPromise === attemptedConnectionPromise) connectionPromise = undefined;
      await sleep(RETRY_DELAY_MS);
    }
    throw createUnresponsiveError(dataDirectory);
  };

  return {
    table: new Table(createTableClient(routeRequest), TABLE_NAME),
    compact: async () => void (await routeRequest(COMPACT_OPERATION, {})),
    async close() {
      isClosed = true;
      await connectionPromise?.catch(() => {});
      agent.destroy();
      if (!embeddedServer) return;
      await rm(addressFile, { force: true });
      await embeddedServer.stop();
    },
  };
}

/**
 * Pings the server, since a suspended process still accepts connections. `response` has no timeout, since a
 * healthy server may respond slowly, for example during a compaction.
 */
async function waitForServerResponse<T>(
  response: Promise<T>,
  { port }: ServerAddress,
  dataDirectory: string,
): Promise<T> {
  const pingController = new AbortController();
  const { signal } = pingController;
  const watchServer = async (): Promise<never> => {
    for (;;) {
      await sleep(PING_INTERVAL_MS, undefined, { signal });
      if (await hasPingTimedOut(port, signal)) throw createUnresponsiveError(dataDirectory);
    }
  };
  return Promise.race([response, watchServer()]).finally(() => pingController.abort());
}

function hasPingTimedOut(port: number, signal: AbortSignal): Promise<boolean> {
  return new Promise((resolve) => {
    const ping = get({ host: '127.0.0.1', port, agent: false, signal, timeout: CONNECT_TIMEOUT_MS - PING_INTERVAL_MS });
    ping.on('timeout', () => resolve(true));
    ping.on('response', (response) => response.resume().on('end', () => resolve(false)));
    ping.on('error', () => resolve(false));
  });
}

function createUnresponsiveError(dataDirectory: string): Error {
  return new Error(
    `Another process has locked ${dataDirectory} and has not responded for ${CONNECT_TIMEOUT_MS / 1000} s. Resume or stop that process, or set STEPAGENT_HOME to another directory.`,
  );
}
