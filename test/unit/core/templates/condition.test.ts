import { describe, expect, test } from '@jest/globals';
import { isConditionMet } from '../../../../lib/core/templates/condition.ts';
import { listResultNames } from '../../../../lib/core/templates/read-paths.ts';
import { parseExpression } from '../../../../lib/core/templates/syntax.ts';

const results = {
  hosts: [
    [
      { id: 'i-12', account: 'a', env: 'test', tags: ['sandbox'] },
      { id: 'i-34', account: 'b', env: 'prod', tags: [] },
    ],
    { id: 'i-56' },
    { id: '', account: null },
    { found: false },
  ],
  unused: [],
  none: [[]],
  text: ['i-12 is running'],
  scans: [{ findings: [] }],
  orders: [{ id: 1000 }],
};
const alert = { entities: { instance: ['i-78'], ip: [] } };

describe.each([
  [
    'contains(results.hosts[].id, args.id)',
    {
      waived: [{ id: 'i-12' }, { id: 'i-56' }],
      pending: [{ id: 'i-1' }, { id: '' }, { id: null }, {}, { id: ['i-12'] }],
    },
  ],
  [
    "contains(results.hosts[] | [?env != 'prod'].id, args.id)",
    { waived: [{ id: 'i-12' }], pending: [{ id: 'i-34' }, { id: 'i-56' }] },
  ],
  ['length(results.hosts[] | [?id == $.args.id]) > `0`', { waived: [{ id: 'i-12' }], pending: [{}, { id: '' }] }],
  [
    "length(results.hosts[] | [?id == $.args.id && contains(not_null(tags, `[]`), 'sandbox')]) > `0`",
    { waived: [{ id: 'i-12' }], pending: [{ id: 'i-34' }, { id: 'i-56' }] },
  ],
  [
    'contains(results.hosts[].[account, id], [args.account, args.id])',
    { waived: [{ account: 'a', id: 'i-12' }], pending: [{ account: 'b', id: 'i-12' }, { id: 'i-56' }, {}] },
  ],
  [
    'contains_all([alert.entities.instance, results.hosts[].id, results.unused[].id][], args.ids)',
    {
      waived: [{ ids: ['i-12', 'i-78'] }, { ids: 'i-78' }],
      pending: [{ ids: ['i-12', 'i-9'] }, { ids: [] }, { ids: ['i-12', ''] }, { ids: [['i-12']] }, {}],
    },
  ],
  [
    'length(args.ids[?!contains($.results.hosts[].id, @)]) == `0`',
    { waived: [{ ids: ['i-12', 'i-34'] }], pending: [{ ids: ['i-12', 'i-9'] }, { ids: [] }, { ids: [''] }, {}] },
  ],
  [
    '!args.ids[?!contains($.alert.entities.instance, @)]',
    { waived: [{ ids: ['i-78'] }], pending: [{ ids: [] }, {}, { ids: 'i-9' }] },
  ],
  [
    'let $ids = results.hosts[].id in contains($ids, args.id) || args.env != `"prod"`',
    { waived: [{ id: 'i-12' }, { env: 'test' }], pending: [{ id: 'i-9' }] },
  ],
  [
    '!contains(results.hosts[0][].id, args.id)',
    { waived: [{ id: 'i-9' }], pending: [{ id: 'i-12' }, { id: ['i-12'] }] },
  ],
  ['!contains(results.hosts[].id, args.id)', { pending: [{ id: 'i-9' }] }],
  [
    "contains(results.hosts[] | [?contains(tags, 'sandbox')].id, args.id)",
    { waived: [{ id: 'i-12' }], pending: [{ id: 'i-34' }, { id: 'i-56' }] },
  ],
  [
    'contains(input.absent, args.id) || contains(results.hosts[].id, args.id)',
    { waived: [{ id: 'i-12' }], pending: [{ id: 'i-9' }] },
  ],
  ['!contains(results.hosts[1].flags, `true`)', { pending: [{}] }],
  [
    "contains_all(['i-12', 'i-34'], args.targets[].id)",
    { waived: [{ targets: [{ id: 'i-12' }] }], pending: [{ targets: [{ id: 'i-12' }, { tag: 'prod' }] }] },
  ],
  [
    'contains(results.orders[].id, args.id)',
    { waived: [{ id: '1000' }, { id: '1000.00' }], pending: [{ id: '1e3' }, { id: '999.99999999999999999' }] },
  ],
  ["!contains(['prod'], args.env)", { waived: [{ env: '' }], pending: [{}] }],
  ['args.ids == alert.entities.ip', { pending: [{ ids: [] }] }],
  ['starts_with(results.text[0], args.id)', { waived: [{ id: 'i-12' }], pending: [{ id: '' }] }],
  ['contains(results.text[0], args.id)', { pending: [{ id: 'i-1' }, { id: 'i-12' }] }],
  ['contains(args.note, alert.entities.instance[0])', { waived: [{ note: 'About i-78.' }], pending: [{ note: '' }] }],
  ['contains(args.note, args.word)', { waived: [{ note: 'ab', word: 'a' }], pending: [{ note: 'ab', word: '' }] }],
  [
    "length(args.items[?env == 'prod']) == `0`",
    { waived: [{ items: [{ env: 'test' }] }, { items: [] }], pending: [{ items: [{}] }] },
  ],
  [
    "!contains(map(&(env != 'prod'), args.items), `false`)",
    { waived: [{ items: [{ env: 'test' }] }], pending: [{ items: [{}] }] },
  ],
  ["(args.env != 'prod' ? `true` : `false`)", { waived: [{ env: 'test' }], pending: [{}] }],
  ["args.env != 'prod' || args.price < '$20'", { pending: [{ price: '$1000' }] }],
])('%s', (expression, { waived = [], pending = [] }) => {
  test.each([...waived.map((args) => [true, args]), ...pending.map((args) => [false, args])])(
    'is %s for %j',
    (expected, args) => {
      expect(isConditionMet(expression, { args, results, alert })).toBe(expected);
    },
  );
});

test.each([
  ['!contains(results.unused[].id, args.id)', false],
  ['!contains(results.none[].id, args.id)', false],
  ['!contains(alert.entities.ip, args.id)', false],
  ["!contains(results.unused[].env, 'prod')", false],
  ['!results.unused[?isMalicious]', false],
  ['!results.unused[1].isMalicious', false],
  ['!results.unused[0].findings[].id', false],
  ['results.unused[-1].isMalicious != `true`', false],
  ['length(results.unused[?isMalicious]) == `0`', false],
  ['length(results.unused[?isMalicious]) < `3`', false],
  ['length(results.unused) == `0`', true],
  ['results.unused == `[]`', true],
  ["!results.scans[0].findings[?severity == 'high']", true],
  ["contains(results.text[0], 'running')", true],
  ['!contains_all(results.unused[].id, args.id)', false],
])('a condition on an empty list or a string, %s, is %s', (expression, expected) => {
  expect(isConditionMet(expression, { args: { id: 'i-9' }, results, alert })).toBe(expected);
});

test.each([
  ['contains(results.a[].id, args.id)', ['a']],
  ['results.a[0].b == results."b-c"[*].d', ['a', 'b-c']],
  ['args.ids[?contains($.results.a, @)]', ['a']],
  ['let $a = results.a in results | b', ['a', 'b']],
  ['input.results.a || args.items[?results.a].results.b', []],
])('listResultNames(%s) returns %j', (expression, expected) => {
  expect(listResultNames(parseExpression(expression))).toEqual(expected);
});
