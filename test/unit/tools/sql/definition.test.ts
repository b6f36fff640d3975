import { expect, test } from '@jest/globals';
import { compileAgent } from '../../../../lib/compiler/index.ts';
import { numberParameters } from '../../../../lib/tools/sql/statement.ts';
import { createTempDirectory } from '../../../support/files.ts';

const directory = createTempDirectory({ 'empty.pem': 'nothing' });

function compileSqlTool(definition) {
  const tools = { db: { type: 'sql', description: 'Hosts.', connection: { secret: 'db' }, ...definition } };
  const agent = { model: 'openai/gpt-4o', task: 'Go.', tools };
  return compileAgent(agent, { directory, name: 'agent' }).manifest.tools.find((tool) => tool.name === 'db');
}

test('numbers each named parameter once', () => {
  expect(numberParameters('SELECT :a::int, x[:größe], (:a) WHERE y=:b_2')).toEqual({
    text: 'SELECT $1::int, x[$2], ($1) WHERE y=$3',
    names: ['a', 'größe', 'b_2'],
  });
});

test.each([
  "'it''s :a'",
  String.raw`E'it\'s '' \' :a'`,
  String.raw`date'\'`,
  '"a "":b"',
  "$$ ' :a $$",
  '$x$ $$ :a $x$',
  'a$b$',
  "-- it's :a\r\n",
  "/* /* :a */ it's :b */",
  'x::text, y[low:high], z[1:n], f(a := 1)',
])('numberParameters finds no parameter inside %s, and finds the one after it', (sql) => {
  expect(numberParameters(`SELECT ${sql}, :real`)).toEqual({ text: `SELECT ${sql}, $1`, names: ['real'] });
});

test.each([
  [undefined, 'read'],
  ['/* update */ select updated_at, \'delete\', "insert" from hosts;\n', 'read'],
  ['WITH a AS (SELECT 1) SELECT * FROM a', 'read'],
  ['WITH a AS (DELETE FROM hosts RETURNING 1) SELECT * FROM a', 'write'],
  ['SELECT * FROM hosts FOR UPDATE', 'write'],
  ['SELECT * INTO copied FROM hosts', 'write'],
  ['SELECT pg_terminate_backend(1)', 'write'],
  ['CALL tidy()', 'write'],
  ['TRUNCATE hosts', 'write'],
])('classifies the query %j as a %s', (query, effect) => {
  expect(compileSqlTool({ ...(query && { query }) })).toMatchObject({
    effect,
    needs: [{ kind: 'secret', name: 'db' }],
  });
});

test.each([
  [{ connection: 'postgres://app:hunter2@db/app' }, 'contains a password'],
  [{ connection: 'mysql://app@db/app' }, 'is not a URL like'],
  [{ connection: 'postgres://app@db/app?sslmode=on' }, 'has an invalid sslmode'],
  [{ connection: 'postgres://app@db/app?password=hunter2' }, 'the setting "password"'],
  [{ ca: 'missing.pem' }, 'cannot be read'],
  [{ ca: 'empty.pem' }, 'contains no PEM certificate'],
  [{ query: '-- later' }, 'contains no statement'],
  [{ query: 'SELECT 1; SELECT 2' }, 'multiple statements'],
  [{ query: 'COPY hosts TO STDOUT' }, 'cannot be COPY'],
  [{ query: 'SELECT $1' }, 'numbered parameter'],
  [{ query: "SELECT '{{input.name}}'" }, 'cannot contain a reference'],
  [{ query: 'SELECT :name' }, ':name, which is not declared'],
  [{ query: "SELECT ':name'", parameters: { type: 'object', properties: { name: {} } } }, 'does not use the parameter'],
  [{ parameters: { type: 'object' } }, 'is set without `query`'],
  [{ fixed: { tenant: 'acme' } }, 'No query uses "tenant"'],
])('rejects %j', (definition, message) => {
  expect(() => compileSqlTool(definition)).toThrow(message);
});
