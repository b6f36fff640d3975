import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { afterEach, beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import { callTool, runAgent } from '../../../support/agent.ts';
import { startPostgres } from '../../../support/postgres.ts';
import { createReplyScript, createToolCallReply, listToolCalls } from '../../../support/scripts.ts';
import { waitUntil } from '../../../support/wait-until.ts';

const PASSWORD = 'p@ss/w#rd%é';
const db = await startPostgres();

const buildConnectionUrl = (user = 'app', host = '127.0.0.1', port = db.port) =>
  `postgres://${user}:${encodeURIComponent(PASSWORD)}@${host}:${port}/postgres`;
const callSqlTool = (definition, args = {}, { secret = buildConnectionUrl(), ...options } = {}) =>
  callTool({ type: 'sql', connection: { secret: 'db' }, ...definition }, args, { env: { DB: secret }, ...options });
const runModelQuery = (query, definition = {}, options = {}) => callSqlTool(definition, { query }, options);
const createObjectSchema = (properties) => ({ type: 'object', properties });
const matchFailure = (pattern) => ({ status: 'error', output: expect.stringMatching(pattern) });
const readHosts = () => db.query('SELECT *, (SELECT last_value FROM hosts_id_seq) FROM hosts ORDER BY id');
const listSessions = () => db.query("SELECT query FROM pg_stat_activity WHERE application_name = 'stepagent'");

/** Returns the URL of a proxy that applies `transformChunk` to client data, and disconnects on an empty result. */
async function startProxy(transformChunk) {
  const proxy = createServer((client) => {
    const server = connect(db.port, '127.0.0.1');
    for (const socket of [client, server]) socket.on('error', () => {});
    server.pipe(client);
    client.on('close', () => server.end());
    client.on('data', (chunk) => {
      const text = transformChunk(chunk.toString('latin1'));
      if (text) server.write(text, 'latin1');
      else client.destroy();
    });
  });
  await once(proxy.listen(0, '127.0.0.1').unref(), 'listening');
  return buildConnectionUrl('app', '127.0.0.1', proxy.address().port);
}

beforeAll(async () => {
  await db.query(`CREATE ROLE app LOGIN PASSWORD '${PASSWORD}'; GRANT ALL ON SCHEMA public TO app`);
});

// The role owns the table, so that only the read-only transaction protects the data from the model.
beforeEach(() =>
  db.query(`
    DROP TABLE IF EXISTS hosts;
    CREATE TABLE hosts (id serial, name text UNIQUE DEFERRABLE INITIALLY DEFERRED, blocked boolean DEFAULT false);
    INSERT INTO hosts (name) VALUES ('web'), ('mail'), ('o''brien');
    ALTER TABLE hosts OWNER TO app;
    CREATE OR REPLACE FUNCTION add_host(text) RETURNS int LANGUAGE sql AS 'INSERT INTO hosts (name) VALUES ($1) RETURNING id'`),
);

afterEach(() => waitUntil(async () => expect(await listSessions()).toEqual([])));

describe('a fixed query', () => {
  const queryByName = {
    query: 'SELECT id FROM hosts WHERE name = :name',
    parameters: createObjectSchema({ name: { type: 'string' } }),
  };

  test.each([
    ["o'brien", [[3]]],
    ["' OR true --", []],
    ["'; DROP TABLE hosts; --", []],
  ])('binds %s as a value', async (name, rows) => {
    expect(await callSqlTool(queryByName, { name })).toMatchObject({ status: 'ok', output: { columns: ['id'], rows } });
  });

  test('binds lists, objects, defaults, missing values and fixed references', async () => {
    const definition = {
      query: `SELECT :ids::int[] @> '{2}', :doc::jsonb ->> 'a', :size::int, :absent::text, :tenant::text, ':ids' -- :no`,
      parameters: createObjectSchema({
        ids: { type: 'array' },
        doc: { type: 'object' },
        size: { default: 7 },
        absent: {},
      }),
      fixed: { tenant: '{{input.tenant}}' },
    };
    const { output } = await callSqlTool(definition, { ids: [1, 2], doc: { a: 'b' } }, { input: { tenant: 'acme' } });
    expect(output.rows).toEqual([[true, 'b', 7, null, 'acme', ':ids']]);
  });

  test('commits an entire write whose rows exceed maxRows', async () => {
    const { output } = await callSqlTool({ query: 'UPDATE hosts SET blocked = true RETURNING name', maxRows: 1 });
    expect(output).toMatchObject({ command: 'UPDATE', rowCount: 3, rows: [['web']], more: expect.any(String) });
    expect((await readHosts()).map((host) => host.blocked)).toEqual([true, true, true]);
  });

  test('that is a SELECT runs in a read-only transaction, unless effect is "write"', async () => {
    const definition = { query: 'SELECT add_host(n::text) FROM generate_series(1, 5) AS n', maxRows: 1 };
    expect(await callSqlTool(definition)).toMatchObject(matchFailure(/read-only transaction.*effect: write/s));
    expect(await callSqlTool({ ...definition, effect: 'write' })).toMatchObject({
      status: 'ok',
      output: { rowCount: 5 },
    });
    expect(await readHosts()).toHaveLength(8);
  });

  test.each([
    ['its effect is "read"', { query: 'DELETE FROM hosts', effect: 'read' }, /read-only transaction/],
    ['it fails during execution', { query: 'UPDATE hosts SET id = 9 / (3 - id)' }, /division by zero.*rolled back/s],
    ['it is rejected at commit', { query: "UPDATE hosts SET name = 'same'" }, /duplicate key.*rolled back/s],
    ['it times out', { query: 'DELETE FROM hosts RETURNING pg_sleep(600)', timeout: '4s' }, /timeout.*rolled back/s],
  ])('has status "error" and changes nothing when %s', async (_, definition, message) => {
    const initialHosts = await readHosts();
    expect(await callSqlTool(definition)).toMatchObject(matchFailure(message));
    expect(await readHosts()).toEqual(initialHosts);
  });

  test.each([
    ['DELETE', 'error'],
    ['COMMIT', 'unknown'],
  ])('whose connection is lost at %s has the status %s', async (keyword, status) => {
    const secret = await startProxy((text) => (text.includes(keyword) ? undefined : text));
    expect((await callSqlTool({ query: 'DELETE FROM hosts' }, {}, { secret })).status).toBe(status);
  });
});

describe('a model-generated query', () => {
  test.each([
    '/* first */ (SELECT 1);',
    '-- first\nWITH one AS (SELECT 1) TABLE one',
    'SHOW server_version',
    "EXPLAIN SELECT 'delete'",
  ])('is accepted: %s', async (query) => {
    expect((await runModelQuery(query)).output.rows).toHaveLength(1);
  });

  test.each([
    ['DELETE FROM hosts', /read-only/],
    ['SET TRANSACTION READ WRITE', /read-only/],
    ['COMMIT; DELETE FROM hosts', /read-only/],
    ['SELECT 1; COMMIT; DELETE FROM hosts', /multiple commands/],
    ['DO $$ BEGIN RESET transaction_read_only; DELETE FROM hosts; END $$', /read-only/],
    ["COPY hosts TO PROGRAM 'true'", /read-only/],
    ['/* /* */ SELECT */ COPY hosts TO STDOUT', /read-only/],
    ['', /read-only/],
    ['WITH gone AS (DELETE FROM hosts RETURNING 1) SELECT * FROM gone', /25006/],
    ['EXPLAIN ANALYZE DELETE FROM hosts', /25006/],
    ['SELECT * INTO copied FROM hosts', /25006/],
    ["SELECT add_host('x')", /25006/],
    ["SELECT nextval('hosts_id_seq')", /25006/],
    ["SELECT setval('hosts_id_seq', 1)", /contains setval/],
    ["SELECT set_config('transaction_read_only', NULL, true), setval('hosts_id_seq', 1)", /contains set_config/],
    ["SELECT U&\"set\\005fconfig\"('transaction_read_only', NULL, true), setval('hosts_id_seq', 1)", /contains U&/],
    ["SELECT query_to_xml('SELECT set_' || 'config(''a.b'', ''c'', true)', true, true, '')", /contains query_to_xml/],
    ['SELECT pg_terminate_backend(pg_backend_pid())', /contains pg_terminate_backend/],
    ["SELECT pg_read_file('PG_VERSION')", /permission denied/],
  ])('is rejected and changes no rows: %s', async (query, message) => {
    const initialHosts = await readHosts();
    expect(await runModelQuery(query)).toMatchObject(matchFailure(message));
    expect(await readHosts()).toEqual(initialHosts);
  });

  test('is rolled back even if a database function disables READ ONLY', async () => {
    await db.query(`CREATE FUNCTION wipe() RETURNS void LANGUAGE plpgsql
      AS 'BEGIN RESET transaction_read_only; DELETE FROM hosts; END'`);
    await runModelQuery('SELECT wipe()');
    expect(await readHosts()).toHaveLength(3);
  });

  test.each([
    ['super', 'ALTER ROLE super SUPERUSER', /superuser/],
    ['heir', 'ALTER ROLE heir NOINHERIT; GRANT admin TO heir', /superuser/],
    ['replica', 'ALTER ROLE replica REPLICATION', /REPLICATION/],
    ['files', 'GRANT pg_read_server_files TO files', /member of pg_read_server_files/],
    ['signals', 'GRANT pg_signal_backend TO signals', /member of pg_signal_backend/],
    ['exporter', 'GRANT EXECUTE ON FUNCTION lo_export TO exporter', /may call lo_export/],
  ])('is rejected for the role %s, which may still run a fixed query', async (role, grant, message) => {
    await db.query(`CREATE ROLE ${role} LOGIN PASSWORD '${PASSWORD}'; ${grant}`);
    expect(await runModelQuery('SELECT 1', {}, { secret: buildConnectionUrl(role) })).toMatchObject(
      matchFailure(message),
    );
    expect((await callSqlTool({ query: 'SELECT 1' }, {}, { secret: buildConnectionUrl(role) })).status).toBe('ok');
  });

  test('is rejected while the role can execute dblink', async () => {
    await db.query('CREATE EXTENSION dblink');
    const result = await runModelQuery('SELECT 1').finally(() => db.query('DROP EXTENSION dblink'));
    expect(result).toMatchObject(matchFailure(/may call dblink/));
  });

  test("returns the server's hint for an unknown column", async () => {
    expect(await runModelQuery('SELECT nane FROM hosts')).toMatchObject(
      matchFailure(/"nane" does not exist.*"hosts.name"/s),
    );
  });
});

describe('parameters', () => {
  const id = 9007199254740993n;

  test.each([
    ['SELECT :value::jsonb', [], []],
    ['SELECT :value::json', ['a', { id }, [null]], ['a', { id }, [null]]],
    ['SELECT :value::jsonb', { id }, { id }],
    ['SELECT \'["a", "b"]\'::jsonb @> :value', ['b'], true],
    ['SELECT :value::text', ['a', 1], '["a",1]'],
    ['SELECT :value::int8', id, id],
    [`SELECT ${id} = ANY(:value)`, [id - 1n], false],
    [`SELECT ${id} = ANY(:value)`, [1, id], true],
    ['SELECT to_jsonb(:value::int[])', [[1], [null]], [[1], [null]]],
    ['SELECT to_jsonb(:value::jsonb[])', ['a', [1], { id }], ['a', [1], { id }]],
  ])('are bound as the server expects in %s', async (query, value, expected) => {
    const { output } = await callSqlTool({ query, fixed: { value: '{{input.value}}' } }, {}, { input: { value } });
    expect(output.rows).toEqual([[expected]]);
  });

  test('one write binds a list as JSON for a column of a domain over jsonb, and as an array for ANY', async () => {
    await db.query('CREATE DOMAIN labels AS jsonb; ALTER TABLE hosts ADD tags labels');
    const query = 'UPDATE hosts SET tags = :tags WHERE name = ANY(:names) RETURNING tags';
    const parameters = createObjectSchema({ tags: { type: 'array' }, names: { type: 'array' } });
    const { output } = await callSqlTool({ query, parameters }, { tags: ['a', 'b'], names: ["o'brien"] });
    expect(output.rows).toEqual([[['a', 'b']]]);
  });

  test('the items of a list are bound as JSON for an array of a domain over jsonb', async () => {
    await db.query('CREATE DOMAIN payload AS jsonb');
    const { output } = await callSqlTool({
      query: 'SELECT to_jsonb(:items::payload[])',
      fixed: { items: ['123', [1]] },
    });
    expect(output.rows).toEqual([[['123', [1]]]]);
  });

  test.each(['NOT IN (:names)', 'not in( :names::text )', 'IN (:names)'])('%s rejects a list', async (condition) => {
    const definition = { query: `DELETE FROM hosts WHERE name ${condition}`, fixed: { names: ['web', 'mail'] } };
    expect(await callSqlTool(definition)).toMatchObject(matchFailure(/cannot take a list.*ANY/));
    expect(await readHosts()).toHaveLength(3);
  });

  test("an invalid statement with a list parameter returns the server's error", async () => {
    const definition = { query: 'SELECT nane FROM hosts WHERE id = ANY(:ids)', fixed: { ids: [1] } };
    expect(await callSqlTool(definition)).toMatchObject(matchFailure(/"nane" does not exist/));
  });
});

describe('results', () => {
  test('preserve exact values and duplicate column names', async () => {
    const { output } =
      await runModelQuery(`SELECT 1 AS a, 2::int8 AS a, 9007199254740993, 0.10, 'NaN'::float8, 1.5::float8, NULL,
      date '2024-02-29', timestamptz '2024-01-01 00:00:00.123456+02', '\\x00ff'::bytea, '{1,NULL}'::int[],
      '{"id": 9007199254740993, "n": 1.50, "s": "é\\"12345678901234567890"}'::jsonb`);
    expect(output.columns.slice(0, 2)).toEqual(['a', 'a']);
    expect(output.rows[0]).toEqual([
      ...[1, 2, 9007199254740993n, '0.10', 'NaN', 1.5, null],
      ...['2024-02-29', '2023-12-31 22:00:00.123456+00', '\\x00ff', '{1,NULL}'],
      { id: 9007199254740993n, n: 1.5, s: 'é"12345678901234567890' },
    ]);
  });

  test('set "more" only if rows were omitted, and compute no further rows', async () => {
    const completeCall = await runModelQuery('SELECT generate_series(1, 2) AS n', { maxRows: 2 });
    expect(completeCall.output).toEqual({ columns: ['n'], rows: [[1], [2]] });
    const truncatedCall = await runModelQuery('SELECT 6 / (4 - generate_series(1, 1000000000))', { maxRows: 2 });
    expect(truncatedCall.output).toMatchObject({ rows: [[2], [3]], more: expect.stringContaining('row limit') });
  });

  test('are truncated at 25 MB', async () => {
    const { status, output } = await runModelQuery("SELECT repeat('x', 10000000), generate_series(1, 1000)");
    expect(status).toBe('ok');
    expect(JSON.stringify(output).slice(0, 2000)).toMatch(/Truncated to 2 rows: the result exceeds 25 MB/);
  });

  test('have status "error" if a row exceeds 25 MB', async () => {
    expect(await runModelQuery("SELECT repeat('x', 100000000)")).toMatchObject(matchFailure(/one row exceeds 25 MB/));
  });

  test("are cancelled at the tool's timeout, on the server too, even without statement_timeout", async () => {
    const secret = await startProxy((text) =>
      text.replace(/(?<=statement_timeout = )\d+/, (timeoutDigits) => '0'.repeat(timeoutDigits.length)),
    );
    const callPromise = runModelQuery('SELECT pg_sleep(600)', { timeout: '3s' }, { secret });
    await waitUntil(async () => expect(await listSessions()).toEqual([{ query: 'SELECT pg_sleep(600)' }]));
    expect((await callPromise).status).toBe('error');
    await waitUntil(async () => expect(await listSessions()).toEqual([]));
  });
});

describe('connections', () => {
  const lookup = (_, options, callback) =>
    options.all ? callback(null, [{ address: '127.0.0.1', family: 4 }]) : callback(null, '127.0.0.1', 4);
  const queryTlsStatus = (host, settings, ca) =>
    runModelQuery(
      'SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()',
      { ...(ca && { ca: 'ca.pem' }) },
      { secret: buildConnectionUrl('app', host) + settings, lookup, files: { 'ca.pem': db.certificate } },
    );

  test.each([
    ['127.0.0.1', '', false, false],
    ['db.test', '', true, true],
    ['db.test', '?sslmode=disable', false, false],
    ['db.test', '?sslmode=require&channel_binding=require', false, true],
    ['other.test', '?sslmode=verify-ca', true, true],
  ])('to %s%s with a CA: %s, use TLS: %s', async (host, settings, ca, expectedTlsStatus) => {
    expect((await queryTlsStatus(host, settings, ca)).output.rows).toEqual([[expectedTlsStatus]]);
  });

  test.each([
    ['db.test', '', false],
    ['db.test', '?sslmode=prefer', false],
    ['other.test', '', true],
    ['127.0.0.1', '?sslmode=verify-full', true],
  ])('to %s%s with a CA: %s, reject the certificate', async (host, settings, ca) => {
    expect(await queryTlsStatus(host, settings, ca)).toMatchObject(matchFailure(/certificate.*`ca`/));
  });

  test('accept an RDS JSON secret, and mask its password', async () => {
    const secret = { engine: 'postgres', host: '127.0.0.1', port: db.port, username: 'app', password: PASSWORD };
    const { output } = await runModelQuery(
      `SELECT current_user, '${PASSWORD}'`,
      {},
      { secret: `${JSON.stringify(secret)}\n` },
    );
    expect(output.rows).toEqual([['app', expect.not.stringContaining(PASSWORD)]]);
  });

  test.each([
    ['a wrong password', () => buildConnectionUrl().replace(/:[^:]*@/, ':mistaken@'), /password authentication failed/],
    ['an unescaped password', () => `postgres://app:${PASSWORD}@127.0.0.1/postgres`, /percent-encoded/],
    ['JSON with no host', () => JSON.stringify({ username: 'app', password: PASSWORD }), /needs "host"/],
    ['malformed JSON', () => `{"password": ${PASSWORD}}`, /not valid JSON/],
  ])('fail with a descriptive error on %s', async (_, buildSecret, message) => {
    const result = await runModelQuery('SELECT 1', {}, { secret: buildSecret() });
    expect(result).toMatchObject(matchFailure(message));
    expect(result.output).not.toMatch(/p@ss|mistaken/);
  });

  test("ignore the process's PG environment variables", async () => {
    const variables = {
      PGPASSWORD: PASSWORD,
      PGOPTIONS: '-c search_path=leaked',
      PGREPLICATION: 'database',
      PGSSLMODE: 'verify-full',
      PGSSLNEGOTIATION: 'direct',
      PGDATABASE: 'leaked',
    };
    Object.assign(process.env, variables);
    try {
      expect((await runModelQuery('SELECT count(*) FROM hosts')).output.rows).toEqual([[3]]);
      const connection = `postgres://app@127.0.0.1:${db.port}/postgres`;
      expect(await runModelQuery('SELECT 1', { connection })).toMatchObject(matchFailure(/requires a password/));
    } finally {
      for (const name of Object.keys(variables)) delete process.env[name];
    }
  });
});

test('a redacted column is masked', async () => {
  const tools = { ask: { type: 'sql', connection: { secret: 'db' } } };
  const script = createReplyScript(createToolCallReply('ask', { query: "SELECT 7 AS id, '078-05-1120' AS ssn" }), {
    text: 'Done.',
  });
  const { result } = await runAgent({ redact: ['ssn'], tools }, { script, env: { DB: buildConnectionUrl() } });
  expect(listToolCalls(result)[0].output).toEqual({ columns: ['id', 'ssn'], rows: [[7, '[redacted]']] });
});
