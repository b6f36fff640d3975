import { expect, test } from '@jest/globals';
import { lintSchema, listSchemaViolations } from '../../../../lib/core/json-schema/validate.ts';
import { isConditionMet } from '../../../../lib/core/templates/condition.ts';
import { evaluateQuery } from '../../../../lib/core/templates/query.ts';
import { parseJson, stringifyJson, toRawJson } from '../../../../lib/core/util/json.ts';

const [ID, NEXT_ID] = [7615917337495251231n, 7615917337495251232n];
const data = {
  id: ID,
  idText: `${ID}`,
  rows: [{ id: NEXT_ID }, { id: 5 }, { id: ID }],
  amount: '250.00',
  amounts: ['999', '8999', '10'],
  date: '2026-03-01',
  code: '007',
  blank: '',
};

test.each([
  ['rows[?id == `7615917337495251231`].id', [ID]],
  ["rows[?id == '7615917337495251232'].id", [NEXT_ID]],
  ['rows[?id > `7615917337495251231`].id', [NEXT_ID]],
  ['id == idText', true],
  ['contains(`[1, 7615917337495251232]`, id)', false],
  ["contains(['7615917337495251231'], id)", true],
  ["'`7615917337495251231`'", '`7615917337495251231`'],
  ['sort(rows[].id)', [5, ID, NEXT_ID]],
  ['max_by(rows, &id).id', NEXT_ID],
  ['sort_by(rows, &id)[1].id', ID],
  ['min(rows[].id)', 5],
  ['max_by([{ id: missing }, { id: id }], &id).id', ID],
  ['sum(rows[].id)', ID + NEXT_ID + 5n],
  ['avg([id, id])', ID],
  ['id + `1`', NEXT_ID],
  ['id - id', 0],
  ['-id // `1000000000`', -7615917338],
  ['`9007199254740991` + `2`', 9007199254740993n],
  ['abs(-id)', ID],
  ['to_number(idText)', ID],
  ['to_string({ id: id })', `{"id":${ID}}`],
  ['not_null(missing, id)', ID],
  ['type(id)', 'number'],
  ["join(',', [id, idText])", `${ID},${ID}`],
  ["starts_with(id, '7615')", true],
  ['let $limit = id in rows[?id >= $limit] | length(@)', 2],
  ['[amount > `100`, amount <= `100`, amount == `250`]', [true, false, true]],
  ["amount > '99'", true],
  ["amount == '250'", false],
  ['code == `7`', false],
  ['[max(amounts), sum(amounts), sort(amounts)]', ['8999', 10008, ['10', '999', '8999']]],
  ["[max(['999', '8999', '']), min(['999', '', '8999', missing]), max(['', missing])]", ['8999', '999', null]],
  ["max_by([{ usd: '999' }, { usd: '' }, { usd: '8999' }], &usd).usd", '8999'],
  ["[max(['2026-03-01', '', '2025']), min(['pear', 'apple'])]", ['2026-03-01', 'apple']],
  ["sort(['n/a', '1000', '', '999'])", ['', '999', '1000', 'n/a']],
  ["sort(['10001', '02139', '94105'])", ['02139', '10001', '94105']],
  ["sort_by([['b', 'x'], ['a', 'y'], ['b', 'a']], &@[0])[*][1]", ['y', 'x', 'a']],
  ['let $sign = `-1` in [max_by(rows, &id * $sign).id, map(&id * $sign, rows)[1]]', [5, -5]],
  ["[date > '2026-01-31', date > '2026-10-01']", [true, false]],
  ["[date > '2026', '02139' < '10001']", [true, true]],
  ['[missing > `1`, blank > `1`]', [null, null]],
  ['[`7` / `2`, `-7` // `2`, `0.5` + `1`]', [3.5, -4, 1.5]],
])('evaluateQuery evaluates %s', (expression, expected) => {
  expect(evaluateQuery(expression, data)).toEqual(expected);
});

test.each([
  ["'1,500' > `100`", 'cannot order the string "1,500" and the number 100'],
  ["'1,500' > '200'", 'cannot order the string "1,500" and the string "200"'],
  ['rows > `1`', 'cannot order a list and the number 1'],
  ['id / `0`', 'divide by zero'],
  ["sort([id, 'a'])", 'Invalid type'],
  ["max(['1,500', '200'])", 'cannot order the string "200" and the string "1,500"'],
  ["min(['999', '1000', 'n/a'])", 'cannot order the string "n/a" and the string "999"'],
  ['max([rows])', 'cannot order a list'],
  ["max_by(rows, 'id')", 'Invalid type'],
  ['max()', 'Invalid arity'],
])('evaluateQuery throws for %s', (expression, message) => {
  expect(() => evaluateQuery(expression, data)).toThrow(message);
});

test.each([
  ['args.amount <= `200`', '150.00', true],
  ["args.amount <= '200'", 150, true],
  ['to_number(args.amount) <= `200`', '150', true],
  ['max(args.amount) <= `200`', ['150', 5], true],
  ['args.amount <= `200` || `true`', null, true],
  ['to_number(args.amount) == `null`', 'none', true],
  ["args.amount <= '200'", '1,500', false],
  ["args.amount <= '$200'", '$1000', false],
  ['max(args.amount) <= `200`', ['1,500', '100'], false],
  ['max_by(args.amount, &usd).usd <= `200`', [{ usd: '1,500' }, { usd: '100' }], false],
  ['max_by(args.amount, &usd).usd <= `200`', [{ eur: 900 }, { usd: 100 }], false],
  ['sort(args.amount)[-1] <= `200`', ['1,500', '100'], false],
  ["let $limit = '$200' in args.amount <= $limit", '$1000', false],
  ["sort(args.amount) == ['a', 'b']", ['b', 'a'], true],
  ['!(args.amount > `200`)', '', false],
  ['!(to_number(args.amount) > `200`)', '1,500', false],
  ['length(args.amount[?@ > `200`]) == `0`', ['', 5], false],
  ["(args.amount[?usd] | [0].env) != 'prod'", [], false],
])('%s with %j waives approval: %s', (expression, amount, expected) => {
  expect(isConditionMet(expression, { args: { amount } })).toBe(expected);
});

test('toRawJson replaces each bigint, and does not change the serialization of other values', () => {
  const value = { rows: [{ id: ID }, null], at: new Date(0), omitted: undefined };
  expect(JSON.stringify(toRawJson(value))).toBe(`{"rows":[{"id":${ID}},null],"at":"1970-01-01T00:00:00.000Z"}`);
  expect(value.rows[0].id).toBe(ID);
});

test('parseJson and stringifyJson preserve the digits and type of every integer', () => {
  const json = `{"a":[${ID},-9007199254740993,9007199254740991,"${ID}",0.1234567890123456]}`;
  expect(parseJson(json)).toEqual({ a: [ID, -9007199254740993n, 9007199254740991, `${ID}`, 0.1234567890123456] });
  expect(stringifyJson(parseJson(json))).toBe(json);
  expect(parseJson(`[${ID}.00, 1.5e25]`)).toEqual([ID, 1.5e25]);
  expect(parseJson('7.615917337495251231E+18')).toBe(ID);
  expect(parseJson('9'.repeat(400))).toBe('9'.repeat(400));
});

test.each([
  [{ type: 'integer', format: 'int64' }, ID, []],
  [{ type: 'string' }, ID, ['(root): must be string, not integer']],
  [{ enum: [ID] }, ID, []],
  [{ enum: [ID] }, NEXT_ID, [`(root): must be one of ${ID}`]],
  [{ maximum: ID }, NEXT_ID, [`(root): must be <= ${ID}`]],
  [{ exclusiveMaximum: NEXT_ID }, ID, []],
  [{ maximum: 100 }, ID, ['(root): must be <= 100']],
  [{ multipleOf: 2 }, ID, ['(root): must be multiple of 2']],
  [{ multipleOf: 2 }, NEXT_ID, []],
  [{ items: { multipleOf: 2 } }, [ID, NEXT_ID], ['[0]: must be multiple of 2']],
  [{ multipleOf: ID }, ID * 3n, []],
  [{ multipleOf: ID }, NEXT_ID, [`(root): must be multiple of ${ID}`]],
  [{ multipleOf: 2 ** 30 }, 2 ** 30 + 1, ['(root): must be multiple of 1073741824']],
  [{ items: { multipleOf: 0.01 } }, [19.99, 0.1 + 0.2, -0.07, 0, 1234567890.13, 1e23, ID, 'text'], []],
  [{ multipleOf: 0.01 }, 19.995, ['(root): must be multiple of 0.01']],
  [{ multipleOf: 1 }, 1e-7, ['(root): must be multiple of 1']],
  [{ uniqueItems: true }, [ID, NEXT_ID, -ID, -NEXT_ID], []],
  [{ uniqueItems: true }, [ID, ID], [expect.stringContaining('duplicate items')]],
])('a schema validates long integers exactly, case %#', (schema, value, expected) => {
  expect(lintSchema(schema)).toEqual([]);
  expect(listSchemaViolations(schema, value)).toEqual(expected);
});
