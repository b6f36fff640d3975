import { once } from 'node:events';
import { connect, type LookupFunction, Socket } from 'node:net';
import { setTimeout as delay } from 'node:timers/promises';
import pg from 'pg';
import { MAX_RESULT_BYTES, ToolError } from '../tool-runner.ts';
import { type ConnectionTarget, getTlsOptions } from './target.ts';

const CANCEL_REQUEST_CODE = 80877102;
const CLOSE_TIMEOUT_MS = 1000;

/** Returns every value in the server's text format, unparsed. */
export const TEXT_TYPE_PARSERS = { getTypeParser: () => String } as pg.CustomTypesConfig;

/** One connection for one call. Every setting is explicit, since pg reads missing ones from the PG* variables. */
export class SqlSession extends pg.Client {
  declare processID: number;
  declare secretKey: number;
  readonly #target: ConnectionTarget;
  readonly #socket: Socket;

  constructor(target: ConnectionTarget, ca: string | undefined, lookup: LookupFunction) {
    const { host, port, user, password, database, settings } = target;
    const socket = new Socket();
    // pg passes only the port and host to `connect`, so it is overridden to add `lookup`.
    const connectSocket = socket.connect.bind(socket);
    socket.connect = () => connectSocket({ host, port, lookup });
    super({
      host,
      port,
      user,
      database,
      password: () => password || Promise.reject(new Error('the server requires a password, and none is set')),
      ssl: getTlsOptions(target, ca),
      sslnegotiation: 'postgres',
      enableChannelBinding: settings.channel_binding === 'require',
      connectionTimeoutMillis: Number(settings.connect_timeout ?? 0) * 1000,
      stream: () => socket,
      types: TEXT_TYPE_PARSERS,
    });
    this.#target = target;
    this.#socket = socket;
    // The query in progress rejects with the same error.
    this.on('error', () => {});
  }

  /** Overrides pg's method, which would send PGOPTIONS and PGREPLICATION. */
  getStartupConf(): Record<string, string> {
    const { user, database, settings } = this.#target;
    const { options, application_name = 'stepagent' } = settings;
    return { user, database, application_name, ...(options && { options }) };
  }

  async open(): Promise<void> {
    try {
      await this.connect();
    } catch (cause) {
      throw new ToolError(
        `Could not connect to the database: ${describeConnectError(cause as NodeJS.ErrnoException)}.`,
        { cause },
      );
    }
    this.#limitMessageSize();
  }

  /** pg buffers a message until it is complete, and one row may be a gigabyte. */
  #limitMessageSize(): void {
    let byteCount = 0;
    this.connection.on('message', () => {
      byteCount = 0;
    });
    this.connection.stream.on('data', (chunk: Buffer) => {
      byteCount += chunk.length;
      if (byteCount <= MAX_RESULT_BYTES) return;
      this.connection.stream.destroy(
        new Error(`one row exceeds ${MAX_RESULT_BYTES / 2 ** 20} MB; select fewer or shorter columns`),
      );
    });
  }

  /**
   * Closes the socket and sends a cancel request, since the server detects a disconnect only when it next sends a row.
   */
  async interrupt(): Promise<void> {
    const { remoteAddress: host } = this.#socket;
    this.#socket.destroy();
    if (!host || !this.processID) return;
    const request = Buffer.alloc(16);
    for (const [index, fieldValue] of [request.length, CANCEL_REQUEST_CODE, this.processID, this.secretKey].entries()) {
      request.writeInt32BE(fieldValue, index * 4);
    }
    const socket = connect({ host, port: this.port, signal: AbortSignal.timeout(CLOSE_TIMEOUT_MS) });
    // If the cancel request fails, `statement_timeout` still ends the statement.
    await once(socket.end(request).resume(), 'close').catch(() => {});
  }

  /** The server rolls back any uncommitted transaction. */
  async close(): Promise<void> {
    await Promise.race([this.end(), delay(CLOSE_TIMEOUT_MS, undefined, { ref: false })]);
    this.#socket.destroy();
  }
}

function describeConnectError({ message, code }: NodeJS.ErrnoException): string {
  if (/does not support SSL/.test(message))
    return 'it does not support TLS. To connect without TLS, set sslmode=disable';
  if (/certificate/.test(message))
    return `${message}. Check the host name, and set the server's CA as the tool's \`ca\``;
  return message || String(code);
}
