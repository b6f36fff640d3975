import { SEVERITIES, type Severity } from '../manifest/trigger.ts';
import type { Json } from '../util/json.ts';

const SEVERITY_SYNONYMS = new Map<string, Severity>([
  ['info', 'informational'],
  ['moderate', 'medium'],
  ['warning', 'medium'],
  ['fatal', 'critical'],
]);

/** Returns null for a number, because numeric scales differ, even in which end is more severe. */
export function parseSeverityLabel(label: Json): Severity | null {
  const normalizedLabel = typeof label === 'string' ? label.trim().toLowerCase() : '';
  return SEVERITIES.find((severity) => severity === normalizedLabel) ?? SEVERITY_SYNONYMS.get(normalizedLabel) ?? null;
}

/** `thresholds` are the minimum scores for low, medium, high and critical. */
export function parseSeverityScore(score: Json, thresholds: number[]): Severity | null {
  const value = typeof score === 'string' ? Number.parseFloat(score) : score;
  if (typeof value !== 'number' || !(value >= 0)) return null;
  return SEVERITIES[thresholds.filter((threshold) => value >= threshold).length] ?? null;
}

/** An unknown severity ranks as medium, as it does in the queue. */
export function getSeverityRank(severity: Severity | null | undefined): number {
  return SEVERITIES.indexOf(severity ?? 'medium');
}
