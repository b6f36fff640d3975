import { expect, test } from '@jest/globals';
import { toResponseBody } from '../../../lib/tools/network/response-body.ts';

const PRIVET_1251 = '\xcf\xf0\xe8\xe2\xe5\xf2';
const encodeLatin1 = (text) => Buffer.from(text, 'latin1');
const encodeUtf16 = (text) => Buffer.from(`\ufeff${text}`, 'utf16le');
const readBody = (type, body, headers = {}) =>
  toResponseBody(
    new Response(null, { headers: { ...(type && { 'content-type': type }), ...headers } }),
    Buffer.from(body),
  );

test.each([
  ['a meta charset', 'text/html', encodeLatin1(`<meta charset="windows-1251"><p>${PRIVET_1251}`)],
  [
    'a meta http-equiv',
    'text/html',
    encodeLatin1(`<META HTTP-EQUIV=Content-Type CONTENT="text/html; charset=cp1251">${PRIVET_1251}`),
  ],
  [
    'a meta tag after a long comment',
    'text/html',
    encodeLatin1(`<!--${'x'.repeat(5000)}--><meta charset=cp1251>${PRIVET_1251}`),
  ],
  [
    'a meta tag in a page with a binary content type',
    'binary/octet-stream',
    encodeLatin1(`<html><meta charset=cp1251>${PRIVET_1251}`),
  ],
  [
    'the header rather than a meta tag',
    'text/html; charset=cp1251',
    encodeLatin1(`<meta charset=utf-8>${PRIVET_1251}`),
  ],
  ['a byte order mark rather than the header', 'text/html; charset=cp1251', '\ufeffПривет'],
  ['the UTF-8 default if none is declared', 'text/html', '<p>Привет'],
  ['the UTF-8 default if the declared one is unknown', 'application/json; charset=utf8mb4', '"Привет"'],
  ['the UTF-8 default if the content type is malformed', 'text/', 'Привет'],
  [
    'an XML declaration',
    'application/xml',
    encodeLatin1(`<?xml version="1.0" encoding="windows-1251"?><a>${PRIVET_1251}</a>`),
  ],
  [
    'an XML declaration, ignoring a meta tag in a feed',
    'application/rss+xml',
    '<?xml version="1.0"?><meta charset="koi8-r"/>Привет',
  ],
  [
    'the UTF-8 default, ignoring a meta tag in JSON',
    'application/json',
    '{"html":"<meta charset=koi8-r>","text":"Привет"}',
  ],
  ['the UTF-8 default, ignoring a meta tag in CSV', 'text/csv', '<meta charset=koi8-r>,Привет'],
  ['a UTF-16 byte order mark in JSON', 'application/json', encodeUtf16('"Привет"')],
  [
    'a UTF-16 byte order mark in a CSV with a binary content type',
    'application/vnd.ms-excel',
    encodeUtf16('a\tПривет'),
  ],
  [
    'the charset parameter of a binary content type',
    'application/octet-stream; charset=cp1251',
    encodeLatin1(PRIVET_1251),
  ],
])('selects the charset from %s', (_name, type, body) => {
  const { text, hasInvalidBytes } = readBody(type, body);
  expect(text).toContain('Привет');
  expect(text).not.toContain('\ufeff');
  expect(hasInvalidBytes).toBe(false);
});

test.each([
  ['an ASCII-only PDF', 'application/octet-stream', '%PDF-1.4\n1 0 obj'],
  ['a PDF with content type text/html', 'text/html', '%PDF-1.4\n1 0 obj'],
  ['a workbook with content type text/csv', 'text/csv; charset=latin1', 'PK\x03\x04abc'],
  ['an image with content type text/plain', 'text/plain', encodeLatin1('\x89PNG\r\n\x1a\n\0\0')],
  ['valid UTF-8 with control bytes', 'application/x-protobuf', '\x08\x01\x12\x02hi'],
  ['bytes that are not UTF-8', 'application/octet-stream', encodeLatin1('caf\xe9')],
])('treats %s as binary', (_name, type, body) => {
  expect(readBody(type, body).text).toBeUndefined();
});

test('decodes text with a control character or an invalid byte, and sets hasInvalidBytes for the latter', () => {
  expect(readBody('text/plain', '\0\0line')).toMatchObject({ text: '\0\0line', hasInvalidBytes: false });
  expect(readBody('text/plain', encodeLatin1('caf\xe9'))).toMatchObject({ text: 'caf\ufffd', hasInvalidBytes: true });
});

test.each([
  [`attachment; filename*=UTF-8''%D0%9E%D1%82%D1%87%D1%91%D1%82.pdf`, 'Отчёт.pdf'],
  ['attachment; filename="../../a b.csv"', 'a b.csv'],
  ['attachment; filename=""', 'download'],
  ['; ;= "', 'download'],
])('derives fileName from Content-Disposition %s', (header, expected) => {
  expect(readBody('application/pdf', '%PDF-1', { 'content-disposition': header }).fileName).toBe(expected);
});
