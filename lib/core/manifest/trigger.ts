import type { Json, JsonObject } from '../util/json.ts';
import type { ResourceRequirement } from './requirements.ts';
import type { Template } from './template.ts';

export const SEVERITIES = ['informational', 'low', 'medium', 'high', 'critical'] as const;
export type Severity = (typeof SEVERITIES)[number];

export const ENTITY_TYPES = [
  'ip',
  'domain',
  'host',
  'instance',
  'principal',
  'accessKey',
  'bucket',
  'fileHash',
] as const;
export type EntityType = (typeof ENTITY_TYPES)[number];
/** The normalized values of each type. A type with no value has an empty list. */
export type Entities = Record<EntityType, string[]>;

/** The fields common to all finding formats, read from the finding and not from its event envelope. */
export type Alert = {
  id: string;
  account: string | null;
  region: string | null;
  severity: Severity | null;
  type: string | null;
  resource: string | null;
  title: string | null;
  entities: Entities;
};

export type Trigger = AlertTrigger | ScheduleTrigger;
export type AlertTrigger = EventTrigger | WebhookTrigger;

interface AlertTriggerBase {
  needs: ResourceRequirement[];
  minSeverity?: Severity;
  /** JMESPath over `input` and `alert`. */
  where?: string;
  dedupe?: DedupeConfig;
  incident?: IncidentConfig;
  /** If true, each run of this trigger is a dry run. */
  dryRun?: boolean;
  /** Overrides the alert fields that are otherwise read from the input. */
  alert?: AlertMapping;
}

export interface AlertMapping extends Partial<Record<Exclude<keyof Alert, 'entities'>, Template>> {
  /** Each template returns a value or a list. They replace the values of that type that are read from the input. */
  entities?: Partial<Record<EntityType, Template[]>>;
}

export interface DedupeConfig {
  /** Defaults to the identity of the finding. */
  key?: Template;
  windowMs: { default: number } & Partial<Record<Severity, number>>;
}

/** Alerts that share an entity of one of `entityTypes` within `windowMs` belong to one incident. */
export interface IncidentConfig {
  entityTypes: EntityType[];
  windowMs: number;
}

export interface EventTrigger extends AlertTriggerBase {
  type: 'guardduty' | 'securityhub' | 'eventbridge';
  pattern: JsonObject;
}

export interface WebhookTrigger extends AlertTriggerBase {
  type: 'webhook';
  verify: HeaderVerification | { secret: string; scheme: SignatureScheme };
  /** JMESPath over `input`. Each item of the resulting list is delivered as its own `input`. */
  forEach?: string;
}

/** The header contains `prefix` and then the secret itself or, with `hmac`, the body's signature. */
export interface HeaderVerification {
  secret: string;
  header: string;
  prefix: string;
  hmac?: { algorithm: string; encoding: 'hex' | 'base64' };
}

/** The vendor formats that sign a timestamp with the body. */
export const SIGNATURE_SCHEMES = ['slack', 'stripe', 'standard-webhooks'] as const;
export type SignatureScheme = (typeof SIGNATURE_SCHEMES)[number];

export interface ScheduleTrigger {
  type: 'schedule';
  needs: ResourceRequirement[];
  /** Unique among the agent's schedules. */
  id: string;
  /** An EventBridge Scheduler expression. */
  expression: string;
  /** The same schedule for the local runtime: a rate in minutes, or a croner pattern. */
  local: number | string;
  timezone: string;
  input?: Json;
  dryRun?: boolean;
}
