import type { Manifest } from '../../core/manifest/workflow.ts';
import type { RunInput } from '../../runs/log/records.ts';
import type { RunStore } from '../../runs/log/store.ts';
import { resolveTenant } from '../../runs/tenants/tenant.ts';
import { hashTenant } from '../../runs/tenants/tenant-key.ts';
import { computeRunId } from './submit.ts';

/** Returns the run id for `request`. Idempotency keys are scoped by tenant. */
export async function chooseRunId(
  runs: RunStore,
  manifest: Manifest,
  caller: string,
  request: RunInput & { dryRun?: boolean },
  idempotencyKey: string | undefined,
): Promise<string> {
  const { tenant: template } = manifest;
  const tenant = resolveTenant(template, request);
  const namespace = getNamespaceName(manifest, request.dryRun);
  const idWithoutTenant = computeRunId(caller, namespace, idempotencyKey);
  if (!idempotencyKey || !tenant) return idWithoutTenant;
  // Release 0.1.0 omitted the tenant from the id, and a retry that spans the upgrade must return the same run.
  const legacyRecord = (await runs.find(idWithoutTenant))?.created;
  if (legacyRecord && !legacyRecord.keys && resolveTenant(template, legacyRecord) === tenant) return idWithoutTenant;
  return computeRunId(`${hashTenant(tenant)} ${caller}`, namespace, idempotencyKey);
}

/** Dry runs have their own namespace, so that a real request is never a retry, a repeat or a redelivery of one. */
export function getNamespaceName({ name, dryRun }: Manifest, isDryRunRequest: boolean | undefined): string {
  return dryRun || isDryRunRequest ? `${name} (dry run)` : name;
}
