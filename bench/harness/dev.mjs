import { createInterface } from 'node:readline';

export const TOKEN = 'benchmark-token-benchmark-token';

/** Returns the URL that `serverProcess`, a `stepagent dev` process, prints once it listens. */
export async function readApiUrl(serverProcess) {
  for await (const line of createInterface(serverProcess.stdout))
    if (line.includes('API:')) return /http:[\w/.:]+/.exec(line)[0];
  throw new Error('`stepagent dev` closed stdout without printing its API URL.');
}

export async function postRun(url, extraFields) {
  const headers = { authorization: `Bearer ${TOKEN}`, 'content-type': 'application/json' };
  const body = JSON.stringify({ input: { task: 'Go.' }, ...extraFields });
  return (await fetch(url, { method: 'POST', headers, body })).text();
}
