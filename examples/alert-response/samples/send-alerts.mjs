import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { sendRequest } from './dev-server.mjs';

const POLL_INTERVAL_MS = 100;
const ALERTS_DIRECTORY = join(import.meta.dirname, 'alerts');

/** Polls the run until it is neither queued nor running, and returns its result. */
async function waitForRun(runId) {
  for (;;) {
    const result = await sendRequest(`/runs/${runId}`);
    if (!['queued', 'running'].includes(result.status)) return result;
    await delay(POLL_INTERVAL_MS);
  }
}

for (const fileName of readdirSync(ALERTS_DIRECTORY).sort()) {
  const { deliveries } = await sendRequest('/events', readFileSync(join(ALERTS_DIRECTORY, fileName)));
  for (const { outcome, reason, runId } of deliveries) {
    const result = ['started', 'queued'].includes(outcome) ? await waitForRun(runId) : undefined;
    console.log(`${fileName}: ${outcome}, ${result ? (result.verdict ?? result.status) : reason}`);
  }
}
