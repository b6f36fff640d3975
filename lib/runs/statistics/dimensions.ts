import { ENTITY_TYPES } from '../../core/manifest/trigger.ts';

/** Each value of each of these alert fields has its own counters. */
export const ALERT_DIMENSIONS = [
  'type',
  'severity',
  'account',
  'region',
  'resource',
  'title',
  'id',
  ...ENTITY_TYPES,
] as const;
export type AlertDimension = (typeof ALERT_DIMENSIONS)[number];

/** Every counter has these fields, so grouping by one needs only the counters of the totals. */
export const RUN_DIMENSIONS = ['day', 'agent', 'tenant', 'dryRun'] as const;
export type RunDimension = (typeof RUN_DIMENSIONS)[number];

export function isAlertDimension(name: string | undefined): name is AlertDimension {
  return ALERT_DIMENSIONS.includes(name as AlertDimension);
}
