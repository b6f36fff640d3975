import Type, { type Static } from 'typebox';
import { ENTITY_TYPES, SEVERITIES } from '../../core/manifest/trigger.ts';
import type { Incident, IncidentSummary } from '../../runs/incidents/view.ts';
import {
  anyObjectSchema,
  createRef,
  createStrictObject,
  dateTimeSchema,
  paginationFields,
  tenantSchema,
  timeRangeFields,
  toNullable,
} from './fields.ts';
import type { PaginatedResponse } from './types.ts';

export const incidentsQuery = createStrictObject({
  agent: Type.Optional(Type.String()),
  entity: Type.Optional(Type.String({ minLength: 1, maxLength: 2048 })),
  ...timeRangeFields,
  tenant: tenantSchema,
  ...paginationFields,
});

export type IncidentsQuery = Static<typeof incidentsQuery>;

export type { Incident, IncidentSummary };

export interface IncidentPage extends PaginatedResponse {
  incidents: IncidentSummary[];
}

const summaryFields = {
  id: Type.String(),
  agent: Type.String(),
  tenant: tenantSchema,
  title: toNullable(Type.String()),
  severity: toNullable(Type.Enum(SEVERITIES)),
  entities: Type.Object(Object.fromEntries(ENTITY_TYPES.map((type) => [type, Type.Array(Type.String())]))),
  alertCount: Type.Integer(),
  runCount: Type.Integer(),
  verdict: toNullable(Type.String()),
  createdAt: dateTimeSchema,
  updatedAt: dateTimeSchema,
  dryRun: Type.Optional(Type.Boolean()),
};

export const INCIDENT_SCHEMAS = {
  Incident: Type.Object({
    ...summaryFields,
    runs: Type.Array(createRef('RunSummary')),
    alerts: Type.Array(
      Type.Object({
        alert: anyObjectSchema,
        runId: Type.String(),
        outcome: Type.Enum(['started', 'repeat', 'redelivered']),
        receivedAt: dateTimeSchema,
      }),
    ),
  }),
  IncidentPage: Type.Object({ incidents: Type.Array(Type.Object(summaryFields)), cursor: toNullable(Type.String()) }),
};
