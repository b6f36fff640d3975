import { describe, expect, test } from '@jest/globals';
import { buildLogPattern } from '../../../../lib/core/masking/log-pattern.ts';
import { Masker } from '../../../../lib/core/masking/masker.ts';
import { buildMaskedView } from '../../../../lib/core/masking/view.ts';

const SSN = '078-05-1120';
const maskFields = (value, redactedFields = ['ssn']) => new Masker(redactedFields).maskExternalData(value);
const createMasker = (...secrets) => {
  const masker = new Masker();
  for (const secret of secrets) masker.addSecret(secret);
  return masker;
};
const buildWafLog = (cookie) => ({
  httpRequest: {
    args: `page=2&access_token=${cookie}`,
    headers: [
      { name: 'Host', value: 'example.com' },
      { name: 'Cookie', value: cookie },
    ],
  },
});

describe('the default rules', () => {
  test('mask credentials in a logged request, in JSON, JSON Lines and JSON within text', () => {
    const [line, maskedLine] = ['s=1', '[redacted]'].map((cookie) => JSON.stringify(buildWafLog(cookie)));
    expect(maskFields([buildWafLog('s=1')], [])).toEqual([buildWafLog('[redacted]')]);
    expect(maskFields(`${line}\nplain\nINFO ${line} end\n`, [])).toBe(`${maskedLine}\nplain\nINFO ${maskedLine} end\n`);
    expect(maskFields({ events: [{ message: line }] }, [])).toEqual({ events: [{ message: maskedLine }] });
    expect(maskFields({ headers: [['Authorization', 'Bearer x']] }, [])).toEqual({
      headers: [['Authorization', '[redacted]']],
    });
  });

  test('do not mask the same names outside headers, and `redact: false` masks nothing', () => {
    const order = { authorization: 'A-1234', cookie: 'oatmeal', headers: ['Name'] };
    expect(maskFields(order, [])).toBe(order);
    expect(maskFields(buildWafLog('s=1'), false)).toEqual(buildWafLog('s=1'));
  });
});

describe('a field listed in `redact`', () => {
  test.each([
    ['a key in any case', (value) => ({ a: [{ SSN: value }] })],
    ['a name and value pair', (value) => ({ tags: [{ Key: 'ssn', Value: value }] })],
    ['sql rows', (value) => ({ columns: ['id', 'ssn'], rows: [[1, value]] })],
    [
      'spreadsheet values',
      (value) => ({
        values: [
          ['id', 'SSN'],
          [1, value],
        ],
      }),
    ],
    [
      'JSON after a log prefix',
      (value) => `12:00 [INFO] {main} 5" disk { "id": 12345678901234567890,\n  "ssn" : "${value}" } ok`,
    ],
    [
      'JSON in a JSON string',
      (value) => JSON.stringify({ body: JSON.stringify({ log: JSON.stringify({ ssn: value }) }) }),
    ],
    ['a pair in escaped JSON', (value) => `msg=${JSON.stringify(JSON.stringify({ value, name: 'ssn' }))} level=info`],
    ['a key with an escape', (value) => `{"\\u0073sn":"${value}"}`],
    ['a duplicate key', (value) => `{"ssn":"${value}","ssn":"${value}"}`],
    ["Python's repr", (value) => `KeyError in {'ssn': '${value}', 'ok': True}`],
    ["Node's inspect", (value) => `{ id: 1, ssn: '${value}' }`],
    ['a query string', (value) => `GET /people?ssn=${value}&page=2 200`],
    ['YAML', (value) => `person:\n  ssn: ${value}\n  age: 4\n`],
    ['XML', (value) => `<person><ssn>${value}</ssn></person>`],
    ['a sentence', (value) => `Rejected ssn: ${value} as a duplicate.`],
    ["PostgreSQL's detail", (value) => `Key (ssn)=(${value}) already exists.`],
    ['CSV', (value) => `id,note,ssn\r\n1,"a, ""b""\nc",${value}\r\n\r\n2,,${value}\r\n`],
    ['JSON in a CSV cell', (value) => `id,data\n1,"{""ssn"":""${value}""}"\n`],
    ['a Markdown table', (value) => `People:\n| id | ssn |\n|---|---|\n| 1 | ${value} |\n\nOne, two.`],
    ['a sibling field that repeats the value', (value) => ({ ssn: value, error: `${value} is taken` })],
  ])('is masked in %s, and nothing else changes', (_name, buildContent) => {
    expect(maskFields(buildContent(SSN))).toEqual(buildContent('[redacted]'));
    expect(maskFields(buildContent('[redacted]'))).toEqual(buildContent('[redacted]'));
  });

  test('is masked in truncated JSON, regardless of its type', () => {
    expect(maskFields('HTTP 400: {"errors":[{"ssn":"078-05')).toBe('HTTP 400: {"errors":[{"ssn":"[redacted]"');
    expect(maskFields('{"ssn": 78051120, "a": {"ssn": {"b": [1]}}}')).toBe(
      '{"ssn": "[redacted]", "a": {"ssn": "[redacted]"}}',
    );
  });

  test.each([
    'The ssn is required, as is the name.\nSend it, please.',
    'Check the ssn: it is required.',
    '[\n  "ssn",\n  "name",\n  "age"\n]',
    '{ "lessn": 1.0, "ssn_type": 12345678901234567890 }',
  ])('is not matched in %j', (text) => {
    expect(maskFields(text)).toBe(text);
  });

  test.each(['{', '{"', '["', '{"ssn":', 'ssn:', '"ssn":"', 'a,ssn\nx","\n', '<ssn>', '\\', '%2', '&#'])(
    'is masked after 100,000 repetitions of %j',
    (unit) => {
      const masker = new Masker(['ssn']);
      masker.addSecret('%2%2%2%2%2x');
      expect(masker.maskText(`${unit.repeat(100_000)}\n.\n{"ssn":"${SSN}"}`)).not.toContain(SSN);
    },
  );
});

describe('a secret', () => {
  const SECRET = 'k+/Zé&"9 x<Q>?~~~7wPa';
  const encodeText = (text, encoding = 'base64') => Buffer.from(text).toString(encoding);
  const escapeSecret = (formatCharCode) =>
    SECRET.replace(/[^a-z\d]/gi, (character) => formatCharCode(character.charCodeAt(0)));
  const ENCODED_VARIANTS = [
    ['plain text', SECRET],
    ['JSON', JSON.stringify(SECRET).slice(1, -1).replace('/', '\\/')],
    ['\\u escapes', escapeSecret((code) => `\\u${code.toString(16).toUpperCase().padStart(4, '0')}`)],
    ['decimal entities', escapeSecret((code) => `&#${code};`)],
    ['hexadecimal entities', escapeSecret((code) => `&#x${code.toString(16)};`)],
    ['percent-encoding', encodeURIComponent(SECRET)],
    ['lower-case percent-encoding', encodeURIComponent(SECRET).replace(/%../g, (code) => code.toLowerCase())],
    ['form encoding', new URLSearchParams({ '': SECRET }).toString().slice(1)],
    ['hex', encodeText(SECRET, 'hex')],
  ];

  test.each([
    ...ENCODED_VARIANTS,
    ['named entities', 'k&plus;&sol;Z&eacute;&amp;&quot;9 x&lt;Q&gt;?~~~7wPa'],
    ['double percent-encoding', encodeURIComponent(encodeURIComponent(SECRET))],
  ])('is masked in %s', (_name, variant) => {
    expect(createMasker(SECRET).maskExternalData({ a: `%41 &amp; ${variant}.` })).toEqual({ a: '%41 &amp; [secret].' });
  });

  test.each(ENCODED_VARIANTS)("is matched by a code tool's log pattern in %s", (_name, variant) => {
    expect(`< ${variant}.`.replace(new RegExp(buildLogPattern([SECRET])), '[secret]')).toBe('< [secret].');
  });

  test.each(['', 'x', 'Bearer  ', 'a'.repeat(40)])('is masked in base64 and base64url after %j', (prefix) => {
    const lineWrappedBase64 = encodeText(`${prefix}${SECRET}!`).replace(/.{64}/g, '$&\r\n');
    for (const encodedText of [lineWrappedBase64, encodeText(`${prefix}${SECRET}!`, 'base64url')]) {
      const [precedingText, followingText] = createMasker(SECRET).maskText(encodedText).split('[secret]');
      expect(precedingText.length).toBeLessThanOrEqual(Math.ceil((prefix.length * 4) / 3));
      expect(followingText.length).toBeLessThanOrEqual(6);
    }
  });

  test('is not masked inside another word or number, or as a key, if it is short', () => {
    const value = { admin: 'The administrator is admin, not is_admin.', count: 912345, pin: 1234, raw: '{"pin":1234}' };
    expect(createMasker('admin', '1234').maskExternalData(value)).toEqual({
      admin: 'The administrator is [secret], not is_admin.',
      count: 912345,
      pin: '[secret]',
      raw: '{"pin":"[secret]"}',
    });
    expect(createMasker('secret').maskText('[secret] secret')).toBe('[secret] [secret]');
  });

  test('that is JSON has its credentials masked, and not its other fields', () => {
    const masker = createMasker('{"engine":"postgres","password":"tr0ub4dor"}');
    expect(masker.maskText('postgres refused tr0ub4dor')).toBe('postgres refused [secret]');
  });

  test.each(['utf8', 'utf16le', 'latin1'])('is masked in a %s file', (encoding) => {
    const encodeValue = (text) => Buffer.from(`${encoding === 'utf16le' ? '\ufeff' : ''}café ${text}\r\n`, encoding);
    expect(createMasker(SECRET).maskFile(encodeValue(SECRET))).toEqual(encodeValue('[secret]'));
  });

  test('is overwritten in a binary file, whose other bytes are unchanged', () => {
    const buildContent = (text) => Buffer.concat([Buffer.from([0, 0xff, 0xd8]), Buffer.from(` admin ${text}\0`)]);
    const overwrittenText = '*'.repeat(Buffer.byteLength(SECRET));
    expect(createMasker(SECRET, 'admin').maskFile(buildContent(SECRET))).toEqual(buildContent(overwrittenText));
  });
});

test('buildMaskedView redacts a rendered value that differs from the unmasked value outside its masks', () => {
  const unmaskedValue = { a: 'same', b: 'pin 12!', c: 'prod', d: [12, 'x'] };
  const renderedValue = { a: 'same', b: 'pin [redacted]!', c: 'test', d: ['[redacted]', 'y [redacted]'] };
  expect(buildMaskedView(unmaskedValue, renderedValue)).toEqual({
    a: 'same',
    b: 'pin [redacted]!',
    c: '[redacted]',
    d: ['[redacted]', '[redacted]'],
  });
});
