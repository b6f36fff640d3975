import { isIP, type LookupFunction } from 'node:net';
import ipaddr from 'ipaddr.js';
import { ToolError } from '../tool-runner.ts';

type Address = ipaddr.IPv4 | ipaddr.IPv6;

/** The cloud metadata endpoints, which serve the credentials of the calling instance, container or function. */
const METADATA_RANGES = [
  '169.254.169.0/24',
  '169.254.170.0/24',
  '169.254.100.1/32',
  '100.100.100.200/32',
  '168.63.129.16/32',
  '192.0.0.192/32',
  'fd00:ec2::/64',
  'fd20:ce::254/128',
].map((cidr) => ipaddr.parseCIDR(cidr));

/** IPv6 ranges that embed an IPv4 address, with the byte offset of that address. */
const TUNNEL_RANGES = Object.entries({
  '::/96': 12,
  '::ffff:0:0/96': 12,
  '::ffff:0:0:0/96': 12,
  '64:ff9b::/32': 12,
  '2002::/16': 2,
}).map(([cidr, start]) => ({ range: ipaddr.parseCIDR(cidr), start }));
const GLOBAL_IPV6_RANGE = ipaddr.parseCIDR('2000::/3');

function isInRange(address: Address, range: [Address, number]): boolean {
  return address.kind() === range[0].kind() && address.match(range);
}

function extractEmbeddedIpv4(address: Address): Address {
  const start = TUNNEL_RANGES.find(({ range }) => isInRange(address, range))?.start;
  return start === undefined ? address : ipaddr.fromByteArray(address.toByteArray().slice(start, start + 4));
}

export function classifyAddress(ip: string): 'public' | 'private' | 'metadata' {
  const address = ipaddr.parse(ip);
  const target = extractEmbeddedIpv4(address);
  if (METADATA_RANGES.some((range) => isInRange(target, range))) return 'metadata';
  const isGlobal = address.kind() === 'ipv4' || isInRange(address, GLOBAL_IPV6_RANGE);
  return isGlobal && address.range() === 'unicast' ? 'public' : 'private';
}

function findAddressError(host: string, ip: string, allowPrivate = false): ToolError | undefined {
  const kind = classifyAddress(ip);
  if (kind === 'metadata') return new ToolError(`${host} is a cloud metadata address, which no tool may reach.`);
  if (kind === 'public' || allowPrivate) return undefined;
  return new ToolError(`${host} is a private address, which a tool may reach only with allowPrivate: true.`);
}

/** Validates `host` if it is an IP literal. Sockets skip DNS for those, so {@link createGuardedLookup} never runs. */
export function assertPublicLiteral(host: string, allowPrivate?: boolean): void {
  const ip = host.replace(/^\[(.*)\]$/, '$1');
  const addressError = isIP(ip) ? findAddressError(host, ip, allowPrivate) : undefined;
  if (addressError) throw addressError;
}

/** Validates the addresses that the socket will use, which prevents DNS rebinding after the check. */
export function createGuardedLookup(lookup: LookupFunction, allowPrivate?: boolean): LookupFunction {
  return (host, options, callback) =>
    lookup(host, options, (error, lookupResult, family) => {
      if (error) return callback(error, lookupResult, family);
      const addresses = typeof lookupResult === 'string' ? [lookupResult] : lookupResult.map(({ address }) => address);
      const addressError = addresses.map((ip) => findAddressError(host, ip, allowPrivate)).find(Boolean);
      callback(addressError ?? null, lookupResult, family);
    });
}
