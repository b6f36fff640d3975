import { describe, expect, test } from '@jest/globals';
import { parseJson } from '../../../lib/core/util/json.ts';
import { assertPublicLiteral, classifyAddress, createGuardedLookup } from '../../../lib/tools/network/address.ts';
import { createGuardedFetch } from '../../../lib/tools/network/fetch.ts';
import { getBodyExcerpt } from '../../../lib/tools/network/response-body.ts';
import { ToolError } from '../../../lib/tools/tool-runner.ts';
import { resolveToLoopback } from '../../support/network-tools.ts';
import { startHttpServer } from '../../support/server.ts';

describe('IP address validation', () => {
  test.each(['8.8.8.8', '172.32.0.1', '100.128.0.1', '2606:4700::1111'])('%s is public', (ip) => {
    expect(classifyAddress(ip)).toBe('public');
  });

  test.each([
    ...['127.0.0.1', '0.0.0.0', '10.1.2.3', '172.16.0.1', '192.168.1.1', '169.254.1.1', '100.64.0.1', '224.0.0.1'],
    ...['198.18.0.1', '255.255.255.255', '::', '::1', 'fe80::1%eth0', 'fd12::1', '::ffff:10.0.0.1', '::7f00:1'],
    ...['64:ff9b::a00:1', '2002:a00:1::', '2001::1', 'ff02::1'],
  ])('%s is private', (ip) => {
    expect(() => assertPublicLiteral(ip)).toThrow(/allowPrivate/);
    expect(() => assertPublicLiteral(ip, true)).not.toThrow();
  });

  test.each([
    ...['169.254.169.254', '169.254.170.2', '100.100.100.200', '[fd00:ec2::254]'],
    ...['[::ffff:a9fe:a9fe]', '[64:ff9b::a9fe:a9fe]', '[2002:a9fe:a9fe::]'],
  ])('%s is rejected even with allowPrivate', (host) => {
    expect(() => assertPublicLiteral(host, true)).toThrow(/metadata/);
  });

  test('rejects a host name if any of its addresses is private', async () => {
    const addresses = ['8.8.8.8', '127.0.0.1'].map((address) => ({ address, family: 4 }));
    const lookup = createGuardedLookup((_host, _options, callback) => callback(null, addresses));
    expect(await new Promise((resolve) => lookup('mixed.test', { all: true }, resolve))).toBeInstanceOf(ToolError);
  });
});

describe('createGuardedFetch', () => {
  const fetchPrivateUrl = createGuardedFetch({ lookup: resolveToLoopback, allowPrivate: true });

  test.each(['api.test', '127.0.0.1', '2130706433', '0x7f.1'])(
    'rejects %s, even after another tool has connected to it',
    async (host) => {
      const server = await startHttpServer(() => ({}));
      const url = `http://${host}:${server.port}/`;
      await (await fetchPrivateUrl(url)).text();
      await expect(createGuardedFetch({ lookup: resolveToLoopback })(url)).rejects.toThrow(/private address/);
      expect(server.requests).toHaveLength(1);
    },
  );

  test('reuses connections for GET, and opens a new connection for each POST', async () => {
    const server = await startHttpServer((_request, response) => response.socket.remotePort);
    const countConnections = async (method) => {
      const ports = new Set();
      for (let index = 0; index < 6; index++) ports.add(await (await fetchPrivateUrl(server.url, { method })).json());
      return ports.size;
    };
    expect(await countConnections('GET')).toBeLessThan(3);
    expect(await countConnections('POST')).toBe(6);
  });

  test('throws ToolError only if nothing was sent', async () => {
    const server = await startHttpServer((_request, response) => void response.destroy());
    const fetchUnresolvableUrl = createGuardedFetch({
      lookup: (_host, _options, callback) => callback(new Error('no such name')),
    });
    await expect(fetchUnresolvableUrl('http://gone.test/')).rejects.toBeInstanceOf(ToolError);
    await expect(fetchPrivateUrl(`https://api.test:${server.port}/`, { method: 'POST' })).rejects.toBeInstanceOf(
      ToolError,
    );
    await expect(fetchPrivateUrl(server.url, { method: 'POST' })).rejects.toMatchObject({ name: 'Error' });
    expect(server.requests).toHaveLength(1);
  });
});

test('parseJson returns a bigint only for an unsafe integer', () => {
  const text = String.raw`[9007199254740993,-12345678901234567890,9007199254740991,0.12345678901234567,"a\"12345678901234567890\\",12345678901234567890]`;
  expect(parseJson(text)).toEqual([
    9007199254740993n,
    -12345678901234567890n,
    9007199254740991,
    0.12345678901234566,
    'a"12345678901234567890\\',
    12345678901234567890n,
  ]);
});

test('getBodyExcerpt does not return a partial secret at the truncation boundary', () => {
  const secret = 'correct horse battery staple';
  expect(getBodyExcerpt(`${'x '.repeat(490)}${secret} and more`, [secret])).not.toContain('correct');
});
