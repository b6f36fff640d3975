import type { Client, StoredAlert } from '../../client/index.ts';
import { printStdout } from './terminal.ts';

export async function fetchAlerts(client: Client, runId: string): Promise<StoredAlert[]> {
  const alerts: StoredAlert[] = [];
  for (let cursor: string | null | undefined; cursor !== null;) {
    const page = await client.listAlerts(runId, { cursor, limit: 100 });
    alerts.push(...page.alerts);
    ({ cursor } = page);
  }
  return alerts;
}

export function printAlerts(alerts: StoredAlert[]): void {
  if (alerts.length === 0) return;
  printStdout(`Grouped alerts: ${alerts.length}`, ['dim', '  --json shows their content']);
  for (const { outcome, receivedAt, alert } of alerts) {
    const fields = alert
      ? [alert.id, alert.severity, alert.type, alert.resource]
      : ['counted by release 0.1.0, which stored no content'];
    const note = outcome === 'redelivered' ? '  redelivered with other content' : '';
    printStdout(['dim', `  ${receivedAt ?? ''}  `], fields.filter(Boolean).join('  '), ['dim', note]);
  }
}
