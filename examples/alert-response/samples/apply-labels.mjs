import { sendRequest } from './dev-server.mjs';
import labels from './labels.json' with { type: 'json' };

for (const { alertId, label, comment } of labels) {
  const query = new URLSearchParams({ agent: 'alert-response', entity: alertId, labelled: 'false' });
  const { runs } = await sendRequest(`/runs?${query}`);
  for (const { runId, alert } of runs) {
    await sendRequest(`/runs/${runId}/feedback`, JSON.stringify({ label, comment }));
    console.log(`${label}: ${alert.title}`);
  }
}
