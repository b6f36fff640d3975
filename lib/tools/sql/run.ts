import pg from 'pg';
import type { SecretRef } from '../../core/manifest/requirements.ts';
import type { Json } from '../../core/util/json.ts';
import { truncateText } from '../../core/util/text.ts';
import { readSecret } from '../network/auth.ts';
import { type CallContext, ToolError, type ToolRunner } from '../tool-runner.ts';
import { bindParameters } from './bind.ts';
import { buildStatement, type FixedQuery } from './build-statement.ts';
import { PRIVILEGES_QUERY } from './read-only.ts';
import { readRows, type SqlStatement, writeRows } from './rows.ts';
import { SqlSession } from './session.ts';
import { parseConnectionTarget } from './target.ts';

export interface SqlConfig {
  connection: string | SecretRef;
  /** Certificates, as PEM. */
  ca?: string;
  /** If absent, the model generates the statement. */
  query?: FixedQuery;
  maxRows: number;
  timeoutMs: number;
}

/** The SQLSTATEs with which a COMMIT is rolled back: by a deferred constraint or trigger, or by a conflict. */
const ROLLBACK_SQLSTATE_PATTERN = /^(09|22|23|27|42|P0|4000[012]|40P01)/;
const MAX_ERROR_CHARS = 2000;

export const runner: ToolRunner<SqlConfig> = {
  async run(config, args, context) {
    // `statement_timeout` expires shortly before the tool's timeout, since its error proves that nothing was written.
    const deadlineMs = Date.now() + Math.max(config.timeoutMs * 0.9, config.timeoutMs - 1000);
    const statement = buildStatement(config.query, args);
    const session = await createSession(config, context);

    context.signal.throwIfAborted();
    let interruptPromise: Promise<void> | undefined;
    const interruptSession = (): void => {
      interruptPromise = session.interrupt();
    };
    context.signal.addEventListener('abort', interruptSession);
    try {
      await session.open();
      const result = await executeStatement(session, statement, config, deadlineMs).catch((error: Error) => {
        throw toQueryError(error, config.query);
      });
      if (config.query?.writes) {
        await commitTransaction(session, config.query);
        context.write?.confirm();
      }
      return result;
    } finally {
      context.signal.removeEventListener('abort', interruptSession);
      await (interruptPromise ?? session.close());
    }
  },
};

async function createSession({ connection, ca }: SqlConfig, context: CallContext): Promise<SqlSession> {
  const target = parseConnectionTarget(
    typeof connection === 'string' ? connection : await readSecret(connection, context),
  );
  if (target.password) context.registerSecret(target.password);
  return new SqlSession(target, ca, context.lookup);
}

/** Leaves the transaction open. The extended protocol accepts one statement, so nothing can follow a COMMIT. */
async function executeStatement(
  session: SqlSession,
  statement: SqlStatement<Json>,
  config: SqlConfig,
  deadlineMs: number,
): Promise<Json> {
  const { query, maxRows } = config;
  await session.query(`
    BEGIN ${query?.writes ? '' : 'READ ONLY'};
    SET LOCAL statement_timeout = ${Math.max(1, Math.round(deadlineMs - Date.now()))};
    SET LOCAL standard_conforming_strings = on`);
  if (!query) await assertRoleUnprivileged(session);
  const values = await bindParameters(session, statement.text, statement.values);
  return (query?.writes ? writeRows : readRows)(session, { ...statement, values }, maxRows);
}

/** As the transaction's first query, this also makes the server reject any later switch to READ WRITE. */
async function assertRoleUnprivileged(session: SqlSession): Promise<void> {
  const [privilege] = (await session.query({ text: PRIVILEGES_QUERY, rowMode: 'array' })).rows;
  if (!privilege) return;
  throw new ToolError(
    `No query was run: the database role ${privilege[0]}, which a read-only transaction does not restrict. ` +
      'The tool needs a role without that privilege, or a fixed `query`.',
  );
}

async function commitTransaction(session: SqlSession, query: FixedQuery): Promise<void> {
  try {
    await session.query('COMMIT');
  } catch (cause) {
    if (cause instanceof pg.DatabaseError && ROLLBACK_SQLSTATE_PATTERN.test(cause.code ?? ''))
      throw toQueryError(cause, query);
    throw new Error(`The database did not confirm the commit: ${(cause as Error).message}`, { cause });
  }
}

function toQueryError(cause: Error, query: FixedQuery | undefined): ToolError {
  if (cause instanceof ToolError) return cause;
  const { code, detail, hint } = cause instanceof pg.DatabaseError ? cause : ({} as Partial<pg.DatabaseError>);
  const lines = [
    `The query failed${code ? ` (${code})` : ''}: ${cause.message}`,
    detail,
    hint,
    code === '25006' && query && !query.writes && 'A query that writes needs `effect: write` in its definition.',
    query?.writes && 'It was rolled back.',
  ];
  const message = lines.flatMap((line) => (line ? [truncateText(line, MAX_ERROR_CHARS)] : [])).join('\n');
  return new ToolError(message, { cause });
}
