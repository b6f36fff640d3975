import { compileAgent } from '../../lib/compiler/index.ts';
import { createTempDirectory } from './files.ts';

/** A DNS lookup function that resolves every host name to 127.0.0.1. */
export const resolveToLoopback = (_host, options, callback) =>
  options.all ? callback(null, [{ address: '127.0.0.1', family: 4 }]) : callback(null, '127.0.0.1', 4);

/** Compiles the tool definition `api`, and returns the resulting tools. */
export function compileTools(api, files = {}) {
  const definition = { model: 'openai/gpt-5', task: 'Go.', tools: { api } };
  const { manifest } = compileAgent(definition, { directory: createTempDirectory(files), name: 'test' });
  return manifest.tools.filter(({ name }) => name.startsWith('api'));
}

export const createObjectSchema = (properties) => ({ type: 'object', properties });

/** Creates a handler for `startHttpServer` that always sends the same response. */
export const createResponseHandler = (status, headers, body?) => (_request, response) =>
  response.writeHead(status, headers).end(body);
