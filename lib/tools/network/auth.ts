import type { SecretRef } from '../../core/manifest/requirements.ts';
import { type ConnectContext, ToolError } from '../tool-runner.ts';

export interface HttpAuth {
  bearer?: SecretRef;
  basic?: { username: string | SecretRef; password?: SecretRef };
  header?: { name: string; value: SecretRef; prefix?: string };
}

export type SecretAccess = Pick<ConnectContext, 'getSecret' | 'registerSecret'>;

/** Reads a secret, and trims the trailing line break that is often stored with it. */
export async function readSecret({ secret: name }: SecretRef, context: SecretAccess): Promise<string> {
  const storedValue = await context.getSecret(name).catch((error: Error) => {
    throw new ToolError(error.message, { cause: error });
  });
  const value = storedValue.trim();
  context.registerSecret(value);
  return value;
}

export async function buildAuthHeaders(
  auth: HttpAuth | undefined,
  context: SecretAccess,
): Promise<Record<string, string>> {
  const { bearer, basic, header } = auth ?? {};
  const headers: Record<string, string> = {};
  if (bearer) headers.authorization = `Bearer ${await readSecret(bearer, context)}`;
  if (basic) {
    const username = typeof basic.username === 'string' ? basic.username : await readSecret(basic.username, context);
    const password = basic.password ? await readSecret(basic.password, context) : '';
    const encodedCredentials = Buffer.from(`${username}:${password}`).toString('base64');
    context.registerSecret(encodedCredentials);
    headers.authorization = `Basic ${encodedCredentials}`;
  }
  if (header) headers[header.name.toLowerCase()] = (header.prefix ?? '') + (await readSecret(header.value, context));
  return headers;
}

/**
 * Reads a URL that is a credential, such as a webhook URL, and registers as secrets the parts that a server may echo.
 */
export async function readSecretUrl(ref: SecretRef, context: SecretAccess, allowPrivate?: boolean): Promise<URL> {
  const text = await readSecret(ref, context);
  if (!/^https?:\/\//i.test(text) || !URL.canParse(text)) {
    throw new ToolError(`The secret ${ref.secret} must contain an absolute URL that starts with https://.`);
  }
  const url = new URL(text);
  const components = [...url.pathname.split('/'), ...url.search.split(/[?&=]/), ...url.searchParams.values()];
  // Short words such as "services" are not secret, and masking them would corrupt responses.
  const tokens = components.filter((component) => !/^[a-z_-]{0,15}$/.test(component));
  for (const part of [url.hostname, url.pathname, ...tokens]) if (part.length >= 8) context.registerSecret(part);
  if (url.protocol === 'http:' && !allowPrivate) {
    throw new ToolError(`The secret ${ref.secret} contains a plain http URL. Use https, or set allowPrivate: true.`);
  }
  return url;
}
