import type { Alert, Entities } from '../../core/manifest/trigger.ts';
import { stringifyJson } from '../../core/util/json.ts';
import { truncateText } from '../../core/util/text.ts';

/** Every change of a summary costs a write unit for each KB, in the table and in each of its indexes. */
const MAX_ALERT_CHARS = 1000;
const MAX_FIELD_CHARS = 300;
const MAX_ENTITIES_PER_TYPE = 2;

/** Returns `alert` or, if it is large, a copy with truncated fields and the first entities of each type. */
export function summarizeAlert(alert: Alert): Alert {
  if (stringifyJson(alert).length <= MAX_ALERT_CHARS) return alert;
  const fields = Object.entries(alert).map(([name, value]) => [
    name,
    typeof value === 'string' ? truncateText(value, MAX_FIELD_CHARS) : value,
  ]);
  const entities = Object.entries(alert.entities).map(([type, values]) => [
    type,
    values.slice(0, MAX_ENTITIES_PER_TYPE),
  ]);
  return { ...(Object.fromEntries(fields) as Alert), entities: Object.fromEntries(entities) as Entities };
}
