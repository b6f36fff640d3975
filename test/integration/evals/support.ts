import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterEach } from '@jest/globals';
import { formatFailureLines } from '../../../lib/evals/junit.ts';
import { loadSuite } from '../../../lib/evals/suite.ts';
import { createTrials, runTrials } from '../../../lib/evals/trials.ts';
import { MODEL } from '../../support/agent.ts';
import { createTempDirectory } from '../../support/files.ts';

const cleanupCallbacks = [];
afterEach(() => Promise.all(cleanupCallbacks.splice(0).map((cleanup) => cleanup())));

export function registerTestCleanup(server) {
  cleanupCallbacks.push(() => server.close());
  return server;
}

/** Starts an HTTP server that records each request's method and path, and responds with the result of `createBody`. */
export async function startService(createBody = () => ({ real: true })) {
  const requestLines = [];
  const server = createServer((request, response) => {
    requestLines.push(`${request.method} ${request.url}`);
    response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(createBody(request.url)));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cleanupCallbacks.push(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, requestLines };
}

/** Creates an agent with a read tool, `lookup`, and a write tool, `block`, both of which call `url`. */
export function createHttpAgent(url, overrides = {}) {
  const parameters = { type: 'object', properties: { ip: { type: 'string' } } };
  const httpTool = { type: 'http', description: 'A tool.', allowPrivate: true, parameters };
  return {
    model: MODEL,
    task: 'Judge {{input}}',
    tools: {
      lookup: { ...httpTool, url: `${url}/lookup` },
      block: {
        ...httpTool,
        url: `${url}/block`,
        method: 'POST',
        approval: { notify: [{ webhook: `${url}/notice`, allowPrivate: true }] },
      },
    },
    ...overrides,
  };
}

export const createIpCallReply = (tool, ...ips) => ({ calls: ips.map((ip) => ({ tool, input: { ip } })) });

/** Runs the test file and returns its reports, each with its failures joined as `failureText`. */
export async function runTestFile(file, selection = {}) {
  const reports = await runTrials(createTrials(loadSuite(file), selection), { env: process.env, concurrency: 2 });
  return reports.map((report) => ({ ...report, failureText: report.failures.flatMap(formatFailureLines).join('\n') }));
}

export function runCases(subject, cases, files = {}) {
  return runTestFile(
    join(createTempDirectory({ 'a.yaml': subject, 'a.test.yaml': { cases }, ...files }), 'a.test.yaml'),
  );
}
