import { once } from 'node:events';
import { createServer, request as httpRequest } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { getInvokedFunctionName, listRequiredPermissions, parseSigner } from './calls.ts';
import { evaluatePermission } from './iam.ts';

const createJsonResponse = (body, status = 200, headers = {}) => ({
  status,
  headers: { 'content-type': 'application/json', ...headers },
  body: JSON.stringify(body),
});

/** Stubs for the Bedrock operations that moto does not implement. */
const BEDROCK_STUBS = [
  [/titan-embed/, ({ dimensions = 1024 }) => ({ embedding: Array(dimensions).fill(1), inputTextTokenCount: 5 })],
  [/^\/knowledgebases/, () => ({ retrievalResults: [{ content: { text: 'Rotate the key.' } }] })],
];

/**
 * Starts the single endpoint of all AWS services. It enforces each function's IAM policies, invokes the functions,
 * and forwards other requests to the scripted model or to moto. `cloud` is populated after the proxy is listening.
 */
export async function startProxy(cloud) {
  const calls = [];
  const errors = [];
  const decisions = new Map();
  let tableLock = Promise.resolve();

  const findFunction = (functionName) =>
    cloud.assembly.listResourcesByType('Lambda::Function').find(({ name }) => name === functionName);

  const isAllowed = async (caller, permission) => {
    const key = JSON.stringify([caller.name, permission]);
    if (!decisions.has(key)) decisions.set(key, evaluatePermission(cloud.assembly, caller, permission));
    const decision = await decisions.get(key);
    calls.push({ caller: caller.name, ...permission, decision });
    return decision === 'Allowed';
  };

  const invokeFunction = async ({ url, headers, body }) => {
    const target = findFunction(getInvokedFunctionName(url));
    if (!target) return createJsonResponse({ invoked: getInvokedFunctionName(url) });
    const invocation = cloud.functions.invoke(target, JSON.parse(body));
    if (headers['x-amz-invocation-type'] === 'Event') return { status: 202, headers: {}, body: '' };
    const { hasFailed, payload } = await invocation;
    return createJsonResponse(payload, 200, hasFailed ? { 'x-amz-function-error': 'Unhandled' } : {});
  };

  const handleRequest = async (request) => {
    const signer = parseSigner(request);
    if (!signer) return forwardRequest(cloud.model.url, request);
    const { key, service } = signer;
    const caller = findFunction(key);
    // moto's state machines sign as `ak`, and an assumed role's key starts with ASIA.
    if (!caller && !/^(ak$|ASIA)/.test(key)) throw new Error(`The access key id ${key} matches no function name.`);
    for (const permission of caller ? listRequiredPermissions(request, signer) : []) {
      if (!(await isAllowed(caller, permission))) return createAccessDeniedResponse(service, permission);
    }

    if (service === 'lambda') return invokeFunction(request);
    if (service === 'bedrock') {
      const stub = BEDROCK_STUBS.find(([path]) => path.test(request.url.pathname))?.[1];
      return stub ? createJsonResponse(stub(JSON.parse(request.body))) : forwardRequest(cloud.model.url, request);
    }
    if (service !== 'dynamodb') return forwardRequest(cloud.moto.url, request);
    // moto checks a condition and then writes, with no lock between the two.
    const pendingResponse = tableLock.then(() => forwardRequest(cloud.moto.url, request));
    tableLock = pendingResponse.catch(() => {});
    return pendingResponse;
  };

  const server = createServer(async (incomingMessage, response) => {
    try {
      const { method, headers } = incomingMessage;
      const request = {
        method,
        headers,
        url: new URL(incomingMessage.url, 'http://127.0.0.1'),
        body: await buffer(incomingMessage),
      };
      const result = await handleRequest(request);
      response.writeHead(result.status, result.headers).end(result.body);
    } catch (error) {
      errors.push(`${incomingMessage.url}: ${error.message}`);
      response.writeHead(500).end();
    }
  });
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  return { port, url: `http://127.0.0.1:${port}`, calls, errors, close: () => server.close().closeAllConnections() };
}

function createAccessDeniedResponse(service, { action, resource }) {
  const message = `Not authorized to perform ${action} on ${resource}`;
  if (['s3', 'sns', 'sts'].includes(service)) {
    const error = `<Error><Code>AccessDenied</Code><Message>${message}</Message></Error>`;
    return { status: 403, headers: {}, body: service === 's3' ? error : `<ErrorResponse>${error}</ErrorResponse>` };
  }
  return createJsonResponse({ __type: 'AccessDeniedException', message }, 403, {
    'x-amzn-errortype': 'AccessDeniedException',
  });
}

async function forwardRequest(origin, { method, url, headers: { expect: _, ...headers }, body }) {
  const request = httpRequest(origin + url.pathname + url.search, { method, headers, agent: false }).end(body);
  const [response] = await once(request, 'response');
  const { connection: _connection, ...responseHeaders } = response.headers;
  return { status: response.statusCode, headers: responseHeaders, body: await buffer(response) };
}
