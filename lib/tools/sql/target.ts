import { isIPv4 } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import { isObject, parseJson } from '../../core/util/json.ts';
import { ToolError } from '../tool-runner.ts';

/** The address and credentials of a database. */
export interface ConnectionTarget {
  host: string;
  port: number;
  user: string;
  password: string;
  database: string;
  /** The URL's query parameters. */
  settings: Record<string, string>;
}

export const URL_EXAMPLE = 'postgres://user@host:5432/database';
const DEFAULT_PORT = 5432;
const SSL_MODES = ['disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full'];
const SUPPORTED_SETTINGS = ['sslmode', 'options', 'application_name', 'channel_binding', 'connect_timeout'];

/** Parses a URL, or the JSON that RDS stores in Secrets Manager. Errors never quote `text`, which may be secret. */
export function parseConnectionTarget(text: string): ConnectionTarget {
  const target = text.startsWith('{') ? parseConnectionJson(text) : parseConnectionUrl(text);
  const unknownSetting = Object.keys(target.settings).find((name) => !SUPPORTED_SETTINGS.includes(name));
  if (unknownSetting === 'sslrootcert')
    throw createConnectionError("has sslrootcert, which is not supported: set the certificate path in the tool's `ca`");
  if (unknownSetting)
    throw createConnectionError(
      `has the setting "${unknownSetting}", which is not one of ${SUPPORTED_SETTINGS.join(', ')}`,
    );
  const { sslmode } = target.settings;
  if (sslmode && !SSL_MODES.includes(sslmode))
    throw createConnectionError(`has an invalid sslmode: expected one of ${SSL_MODES.join(', ')}`);
  return target;
}

function parseConnectionUrl(text: string): ConnectionTarget {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^postgres(ql)?:$/.test(url.protocol) || !url.hostname || !url.username || url.hash) {
    throw createConnectionError(`is not a URL like ${URL_EXAMPLE}, with any / ? # in its password percent-encoded`);
  }
  try {
    return {
      host: url.hostname.replace(/^\[|\]$/g, '').toLowerCase(),
      port: Number(url.port || DEFAULT_PORT),
      user: decodeURIComponent(url.username),
      password: decodeURIComponent(url.password),
      database: decodeURIComponent(url.pathname.slice(1) || url.username),
      settings: Object.fromEntries(url.searchParams),
    };
  } catch {
    throw createConnectionError('has invalid percent-encoding: encode a literal % as %25');
  }
}

function parseConnectionJson(text: string): ConnectionTarget {
  let secret: unknown;
  try {
    secret = parseJson(text);
  } catch {
    throw createConnectionError('starts with { but is not valid JSON');
  }
  if (!isObject(secret) || !secret.host || !secret.username) {
    throw createConnectionError(
      'needs "host" and "username" in its JSON ("password", "port" and "dbname" are optional)',
    );
  }
  return {
    host: String(secret.host),
    port: Number(secret.port || DEFAULT_PORT),
    user: String(secret.username),
    password: String(secret.password ?? ''),
    database: String(secret.dbname || 'postgres'),
    settings: secret.sslmode ? { sslmode: String(secret.sslmode) } : {},
  };
}

function createConnectionError(reason: string): ToolError {
  return new ToolError(`The database connection ${reason}.`);
}

/** Follows libpq's `sslmode`, except that TLS never falls back to plaintext: `allow` and `prefer` use the default. */
export function getTlsOptions({ host, settings }: ConnectionTarget, ca: string | undefined): ConnectionOptions | false {
  const verifyFullOptions = { ca, rejectUnauthorized: true };
  const verifyCaOptions = { ...verifyFullOptions, checkServerIdentity: (): undefined => undefined };
  switch (settings.sslmode) {
    case 'disable':
      return false;
    case 'require':
      return ca ? verifyCaOptions : { rejectUnauthorized: false };
    case 'verify-ca':
      return verifyCaOptions;
    case 'verify-full':
      return verifyFullOptions;
    default:
      return isLoopback(host) && !ca ? false : verifyFullOptions;
  }
}

function isLoopback(host: string): boolean {
  return host === 'localhost' || host === '::1' || (isIPv4(host) && host.startsWith('127.'));
}
