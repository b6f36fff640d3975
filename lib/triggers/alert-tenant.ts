import { createFieldGetter } from '../core/alerts/formats.ts';
import type { Manifest } from '../core/manifest/workflow.ts';
import { computeFingerprint } from '../core/util/hash.ts';
import { EVENT_SOURCE } from '../engine/lifecycle/run-event.ts';
import type { Tenancy } from '../engine/lifecycle/run-keys.ts';
import type { LifecycleServices } from '../engine/services.ts';
import { toKeyPart } from '../runs/key-parts.ts';
import type { RunInput } from '../runs/log/records.ts';
import { readOwner, resolveTenant } from '../runs/tenants/tenant.ts';
import { toTenantKey } from '../runs/tenants/tenant-key.ts';
import { findRunId } from './lineage.ts';
import { isFromOtherDeployment } from './source-deployment.ts';

export interface AlertTenant {
  /** Separates the alert groups and idempotency records of different tenants. */
  tenantKey?: string;
  /** Set if the alert is an event about a tenant's run, and so contains that run's output. */
  inheritedTenancy?: Tenancy;
}

/** Resolves the tenant from `manifest.tenant` or, with no template, from the run that the event is about. */
export async function findAlertTenant(
  services: LifecycleServices,
  { tenant: template }: Manifest,
  { input, alert }: Pick<RunInput, 'input' | 'alert'>,
): Promise<AlertTenant> {
  if (template) {
    const tenant = resolveTenant(template, { input, alert, context: {} });
    // With an unresolved tenant, only identical `input` counts as a redelivery or a repeat.
    return { tenantKey: toTenantKey(tenant, computeFingerprint(input)) };
  }
  const runId = findRunId(input);
  if (!runId) return {};
  const run = (await isFromOtherDeployment(services, input)) ? undefined : await services.runs.find(runId);
  const getField = createFieldGetter(input);
  const eventTenant = getField('source') === EVENT_SOURCE ? toKeyPart(getField('detail.tenant')) : undefined;
  const { tenant, tenantKey } = run
    ? await readOwner(services.runs, run, () => undefined)
    : { tenant: eventTenant, tenantKey: toTenantKey(eventTenant, runId) };
  return { tenantKey, inheritedTenancy: { tenant, keys: { tenant: tenantKey } } };
}
