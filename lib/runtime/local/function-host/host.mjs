// Emulates Lambda's Node runtime for one call: reads the event from stdin, and writes the response to descriptor 3.
import { existsSync } from 'node:fs';
import { Socket } from 'node:net';
import { json } from 'node:stream/consumers';
import { pathToFileURL } from 'node:url';

const [modulePath, exportName] = process.argv[2].split(/\.(?=[^.]+$)/);
const serializeFailure = (errorType, error) =>
  JSON.stringify({ failure: { errorType, errorMessage: error?.message ?? error } });

async function invokeHandler(event) {
  let handler;
  try {
    const path = ['.mjs', '.cjs'].map((extension) => modulePath + extension).find(existsSync) ?? `${modulePath}.js`;
    ({ [exportName]: handler } = await import(pathToFileURL(path).href));
  } catch (error) {
    return serializeFailure('Runtime.ImportModuleError', error);
  }
  if (typeof handler !== 'function')
    return serializeFailure('Runtime.HandlerNotFound', `${modulePath} does not export ${exportName}.`);

  let result;
  try {
    result = await handler(event);
  } catch (error) {
    console.error(error);
    return serializeFailure(error?.name ?? typeof error, error);
  }
  return JSON.stringify({ result: result ?? null });
}

const response = await invokeHandler(await json(process.stdin));
const writeText = (stream, text) => new Promise((resolve) => stream.write(text, resolve));
await Promise.all([writeText(process.stdout, ''), writeText(process.stderr, '')]);
await writeText(new Socket({ fd: 3, readable: false }), response);
// Lambda does not wait for timers or sockets that a handler leaves open.
process.exit(0);
