import type { ComponentChildren, JSX } from 'preact';
import { type Alert, ENTITY_TYPES, type Entities, type EntityType } from '../../core/manifest/trigger.ts';
import { buildHref } from '../route.ts';
import { canRequest } from '../user.ts';

export const ENTITY_LABELS: Record<EntityType, string> = {
  ip: 'IP address',
  domain: 'Domain',
  host: 'Host',
  instance: 'Instance',
  principal: 'Principal',
  accessKey: 'Access key',
  bucket: 'Bucket',
  fileHash: 'File hash',
};

export type FieldEntry = [label: string, value: ComponentChildren];

export function getRunTitle({ alert, agent }: { alert?: Alert; agent: string }): string {
  return alert?.title ?? alert?.type ?? agent;
}

/** Omits each entry whose value is falsy. */
export function FieldList({ entries }: { entries: FieldEntry[] }): JSX.Element {
  return (
    <dl class="fields">
      {entries.map(
        ([label, value]) =>
          value && (
            <div key={label}>
              <dt>{label}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

/** Returns an entry for each entity type. Each value links to the runs that have that entity. */
export function listEntityFields(entities?: Entities): FieldEntry[] {
  return ENTITY_TYPES.filter((type) => entities?.[type].length).map((type) => [
    ENTITY_LABELS[type],
    <span key={type} class="row entities">
      {entities?.[type].map((entity) => (
        <a key={entity} class="mono" href={canRequest('listRuns') ? buildHref(['runs'], { entity }) : undefined}>
          {entity}
        </a>
      ))}
    </span>,
  ]);
}

export function AlertFields({ alert, incidentId }: { alert: Alert; incidentId?: string }): JSX.Element {
  return (
    <FieldList
      entries={[
        ['Type', alert.type],
        ['Resource', alert.resource],
        ['Account', [alert.account, alert.region].filter(Boolean).join(' · ')],
        ...listEntityFields(alert.entities),
        ['Alert ID', alert.id],
        [
          'Incident',
          incidentId && (
            <a class="mono" href={canRequest('getIncident') ? buildHref(['incidents', incidentId]) : undefined}>
              {incidentId}
            </a>
          ),
        ],
      ]}
    />
  );
}
