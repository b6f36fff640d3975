import type { Context, Hono } from 'hono';
import type { ConsoleTarget } from '../../api/contract/console.ts';
import { ROUTES, type RouteId } from '../../api/contract/routes.ts';
import { createProblemResponse, HttpError } from '../../api/http-error.ts';
import { createJsonResponse } from '../../api/json-response.ts';
import { checkQueryNames, QUERY_SCHEMAS } from '../../api/queries.ts';
import { readBytes } from '../../api/request.ts';
import { ApiError, Client, type ClientOptions } from '../../client/index.ts';
import { Transport } from '../../client/transport.ts';
import type { PlaygroundData } from '../../console/dev-types.ts';
import { MAX_FILE_BYTES } from '../../runs/files/files.ts';
import { createConsoleApp, rejectQueryParameters } from './app.ts';
import { buildBacktestCommand } from './backtest-command.ts';

const FORWARDED_REQUEST_HEADERS = ['accept', 'content-type', 'idempotency-key', 'last-event-id'];
const FORWARDED_RESPONSE_HEADERS = ['content-type', 'content-disposition', 'content-security-policy', 'run-id'];

/**
 * Creates the console app as a proxy for a deployed stack's API. The credentials in `clientOptions` are never sent
 * to the browser.
 */
export function createStackConsole(token: string, stack: string, clientOptions: ClientOptions, stage?: string): Hono {
  const [transport, client] = [new Transport(clientOptions), new Client(clientOptions)];
  const app = createConsoleApp(token, '*');
  app.get('/console/target', rejectQueryParameters, () => createJsonResponse({ stack } satisfies ConsoleTarget));
  app.get('/console/playground/:name', rejectQueryParameters, ({ req }) => {
    const backtestCommand = buildBacktestCommand(req.param('name'), { stack, stage });
    return createJsonResponse({ samples: [], tools: [], backtestCommand } satisfies PlaygroundData);
  });
  for (const [id, { method, path, permissions }] of Object.entries(ROUTES)) {
    if (permissions.length === 0) continue;
    app.on(method, path.replaceAll('{', ':').replaceAll('}', ''), (context) => {
      checkQueryNames(context, QUERY_SCHEMAS[id as RouteId]);
      return (
        id === 'uploadFile' ? forwardUpload(client, context) : forwardRequest(transport, id as RouteId, context)
      ).catch((error: Error) => {
        throw toGatewayError(stack, error);
      });
    });
  }
  return app.notFound(({ req }) =>
    createProblemResponse(new HttpError(404, `There is no route ${req.method} ${req.path}.`)),
  );
}

async function forwardRequest(transport: Transport, id: RouteId, context: Context): Promise<Response> {
  const { req } = context;
  const { status, headers, body } = await transport.sendRequest(id, {
    path: [...ROUTES[id].path.matchAll(/\{(\w+)\}/g)].map(([, name]) => req.param(name as string) as string),
    query: req.query(),
    headers: pickHeaders(FORWARDED_REQUEST_HEADERS, req.raw.headers),
    body: req.method === 'POST' ? await readBytes(context) : undefined,
    signal: req.raw.signal,
  });
  return new Response(body, { status, headers: pickHeaders(FORWARDED_RESPONSE_HEADERS, headers) });
}

/**
 * The console can connect only to this server, so it gets no presigned URL, and this process uploads large files
 * to S3.
 */
async function forwardUpload(client: Client, context: Context): Promise<Response> {
  const { name = '', mediaType, tenant, bytes: declaredBytes } = context.req.query();
  if (declaredBytes) return context.body(null, 204);
  const bytes = await readBytes(context, MAX_FILE_BYTES, 'Split the file.');
  const idempotencyKey = context.req.header('idempotency-key');
  return createJsonResponse(await client.uploadFile({ name, mediaType, tenant, bytes, idempotencyKey }), 201);
}

function pickHeaders(headerNames: string[], headers: Headers): Record<string, string> {
  return Object.fromEntries([...headers].filter(([name]) => headerNames.includes(name)));
}

function toGatewayError(stack: string, error: Error): HttpError {
  if (error instanceof HttpError) return error;
  if (!(error instanceof ApiError))
    return new HttpError(502, `${stack} is unreachable: ${error.message}. Check your network and AWS credentials.`);
  // The console treats 401 as an invalid local token. Also, the gateway's error message may contain a session token.
  if (error.status === 401 || error.status === 403)
    return new HttpError(
      403,
      `${stack} rejected your credentials. They may have expired, or may not be authorized for this request.`,
    );
  return new HttpError(error.status, error.message);
}
