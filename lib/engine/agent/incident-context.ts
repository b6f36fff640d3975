import type { AgentManifest } from '../../core/manifest/agent.ts';
import type { Reference } from '../../core/manifest/template.ts';
import { INPUT_DATA_INSTRUCTION, wrapInputData } from '../../core/templates/input-data.ts';
import { getRootIdentifiers, parseExpression } from '../../core/templates/syntax.ts';
import type { JsonObject } from '../../core/util/json.ts';
import { truncateText } from '../../core/util/text.ts';
import type { Run } from '../../runs/log/run.ts';

const SHOWN_FIELDS = ['receivedAt', 'severity', 'type', 'title', 'resource', 'runId', 'status', 'verdict', 'label'];
const MAX_FIELD_CHARS = 160;
const MAX_SHOWN_ALERTS = 10;

/** Returns `task`, preceded by the earlier alerts of the run's incident unless the prompt reads them itself. */
export function addIncidentContext(task: string, manifest: AgentManifest, { created }: Run): string {
  const alerts = created.incident?.alerts ?? [];
  const references = [...manifest.system, ...manifest.task].filter((part) => typeof part !== 'string');
  if (alerts.length === 0 || references.some(readsIncidentAlerts)) return task;
  const shownAlerts = alerts.slice(-MAX_SHOWN_ALERTS).map(selectShownFields);
  const subject = shownAlerts.length < alerts.length ? `The last ${shownAlerts.length} of them` : 'They';
  return [
    `This alert belongs to an incident with earlier alerts. ${subject} follow, oldest first, with their verdicts.`,
    wrapInputData(shownAlerts, ' name="incident.alerts"'),
    ...(task.endsWith(INPUT_DATA_INSTRUCTION) ? [] : [INPUT_DATA_INSTRUCTION]),
    task,
  ].join('\n\n');
}

function readsIncidentAlerts({ expression }: Reference): boolean {
  const readsIncident = getRootIdentifiers(parseExpression(expression)).includes('incident');
  return readsIncident && /\bincident\b(?!\.(?:id|isNew)\b)/.test(expression);
}

function selectShownFields(alert: JsonObject): JsonObject {
  return Object.fromEntries(
    SHOWN_FIELDS.flatMap((field) => {
      const value = alert[field];
      return typeof value === 'string' ? [[field, truncateText(value, MAX_FIELD_CHARS)]] : [];
    }),
  );
}
