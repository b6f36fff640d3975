import { getSeverityRank } from '../core/alerts/severity.ts';
import type { AlertTrigger } from '../core/manifest/trigger.ts';
import type { Manifest } from '../core/manifest/workflow.ts';
import { evaluateQuery } from '../core/templates/query.ts';
import { StepagentError } from '../core/util/errors.ts';
import { LOCAL_DEPLOYMENT, toLineageEntry } from '../engine/lifecycle/run-event.ts';
import { getNamespaceName } from '../engine/lifecycle/run-id.ts';
import type { LifecycleServices } from '../engine/services.ts';
import { buildAlertGroupKey, buildAlertNamespace } from '../io/storage/keys.ts';
import { type AlertTenant, findAlertTenant } from './alert-tenant.ts';
import { deliverMatchesConcurrently, type TriggerMatch } from './delivery-order.ts';
import { isDryRunEvent } from './dry-run-event.ts';
import { type Finding, readFinding, renderCompleteValue } from './finding.ts';
import { type AlertGroup, closeGroupWindow, resolveFindingIdentity } from './groups.ts';
import { buildCorrelationRequest, closeIncidentGroup, getAlertKind } from './incidents/select-run.ts';
import { findLineage } from './lineage.ts';
import { isFromOtherDeployment, selectsDeployment } from './source-deployment.ts';
import { type DispatchResult, startRunOnce, type TriggerEvent } from './start-once.ts';

export interface Delivery {
  agent: string;
  /** The id of the finding or event, before a trigger's `alert` mapping is applied. Undefined for a schedule event. */
  alertId?: string;
  /** `repeat` means grouped with an earlier run. `failed` occurs only in an error response. */
  outcome: DispatchResult['outcome'] | 'skipped' | 'failed';
  runId?: string;
  incidentId?: string;
  reason?: string;
  dryRun?: boolean;
}

export interface DeliveryOptions {
  /** Each accepted alert starts a dry run, and nothing is stored that affects a later delivery. */
  dryRun?: boolean;
}

/** Some of `deliveries` have the outcome `failed`. Resending the event does not repeat the other deliveries. */
export class DeliveryError extends StepagentError {
  override readonly name = 'DeliveryError';
  readonly code = 'delivery_failed';
  readonly deliveries: Delivery[];
  readonly errors: Error[];

  constructor(deliveries: Delivery[], deliveryErrors: Error[]) {
    super(`The event must be sent again. Delivery failed for ${deliveryErrors[0]?.message}`, {
      cause: deliveryErrors[0],
    });
    this.deliveries = deliveries;
    this.errors = deliveryErrors;
  }
}

/** Dispatches all `matches` before it throws a {@link DeliveryError}, so that one failure delays no other alert. */
export async function dispatchMatches(
  services: LifecycleServices,
  matches: TriggerMatch[],
  options: DeliveryOptions,
): Promise<Delivery[]> {
  const deliveryErrors: Error[] = [];
  const deliveries = await deliverMatchesConcurrently(matches, async (match): Promise<Delivery> => {
    const identifiers = {
      agent: match.deployedDefinition.manifest.name,
      alertId: readFinding(match.input, {}, match.messageId).alert.id,
    };
    try {
      const delivery = { ...identifiers, ...(await dispatchMatch(services, match, options)) };
      services.log(`alert ${delivery.outcome}`, { ...delivery });
      return delivery;
    } catch (cause) {
      services.log('alert failed', { ...identifiers, error: (cause as Error).message }, 'warn');
      deliveryErrors.push(new Error(`${identifiers.agent}: ${(cause as Error).message}`, { cause }));
      return { ...identifiers, outcome: 'failed', reason: 'it could not be stored, and must be sent again' };
    }
  });
  if (deliveryErrors.length > 0) throw new DeliveryError(deliveries, deliveryErrors);
  return deliveries;
}

/** Dispatches `input` to the first of `triggers` whose filters accept it. */
async function dispatchMatch(
  services: LifecycleServices,
  { deployedDefinition, triggers, input, messageId }: TriggerMatch,
  { dryRun }: DeliveryOptions,
): Promise<Omit<Delivery, 'agent'>> {
  const { manifest } = deployedDefinition;
  const agent = manifest.name;
  const lineage = await findLineage(services, input);
  if (lineage.includes(toLineageEntry(services.deployment?.name ?? LOCAL_DEPLOYMENT, agent)))
    return { outcome: 'skipped', reason: "the event was caused by this agent's own run" };
  if (await isDryRunEvent(services, input)) return { outcome: 'skipped', reason: 'the event is about a dry run' };
  const isOtherDeployment = await isFromOtherDeployment(services, input);
  const reasons = new Set<string>();
  let unevaluatedEvent: TriggerEvent | undefined;
  for (const trigger of triggers) {
    if (isOtherDeployment && 'pattern' in trigger && !selectsDeployment(trigger.pattern, input)) {
      reasons.add('the event is from another deployment, which the pattern does not select');
      continue;
    }
    const parsedFinding = readFinding(input, trigger.alert, messageId);
    const tenant = await findAlertTenant(services, manifest, parsedFinding);
    const namespace = buildAlertNamespace(getNamespaceName(manifest, trigger.dryRun), tenant.tenantKey);
    const findingIdentity = await resolveFindingIdentity(services, namespace, parsedFinding);
    const finding = {
      ...parsedFinding,
      ...tenant,
      findingIdentity,
      dryRun,
      isShadow: trigger.dryRun,
      lineage: lineage.length > 0 ? lineage : undefined,
    };
    const correlation =
      trigger.incident &&
      buildCorrelationRequest(manifest, trigger.incident, namespace, { ...parsedFinding, ...tenant });
    const isClosed = finding.closedStatus && isFindingTrigger(trigger);
    // Close the window, so that a reopened finding starts a new run.
    if (isClosed && !dryRun) {
      await closeGroupWindow(services.table, buildAlertGroupKey(namespace, finding.findingIdentity));
      const group = correlation && resolveAlertGroup(services, manifest, trigger, finding);
      if (correlation && group) await closeIncidentGroup(services, correlation, group);
    }
    try {
      const reason = isClosed ? `the finding is ${finding.closedStatus}` : getSkipReason(trigger, finding);
      if (!reason)
        return startRunOnce(services, deployedDefinition, {
          ...finding,
          group: resolveAlertGroup(services, manifest, trigger, finding),
          correlation,
        });
      reasons.add(reason);
    } catch (error) {
      // Store a failed run: running the alert could be unsafe, and skipping it would hide the error.
      unevaluatedEvent = {
        ...finding,
        startFailureReason: `The trigger's "where" could not be evaluated: ${(error as Error).message}`,
      };
    }
  }
  return unevaluatedEvent
    ? startRunOnce(services, deployedDefinition, unevaluatedEvent)
    : { outcome: 'skipped', reason: [...reasons].join('; ') };
}

function isFindingTrigger({ type }: AlertTrigger): boolean {
  return type === 'guardduty' || type === 'securityhub';
}

function getSkipReason({ minSeverity, where }: AlertTrigger, { input, alert }: Finding): string | undefined {
  if (minSeverity && alert.severity && getSeverityRank(alert.severity) < getSeverityRank(minSeverity))
    return `its severity, ${alert.severity}, is below ${minSeverity}`;
  return where && evaluateQuery(`!(${where})`, { input, alert }) ? `"where" is false: ${where}` : undefined;
}

/** With `incident`, the default key is the kind of alert, and `startRunOnce` confines the group to one incident. */
function resolveAlertGroup(
  { log }: LifecycleServices,
  manifest: Manifest,
  trigger: AlertTrigger,
  finding: Finding & AlertTenant,
): AlertGroup | undefined {
  const { input, alert, findingIdentity } = finding;
  const { dedupe, incident } = trigger;
  const namespace = buildAlertNamespace(getNamespaceName(manifest, trigger.dryRun), finding.tenantKey);
  const defaultKey = incident ? getAlertKind(finding) : findingIdentity;
  // GuardDuty and Security Hub resend a finding every few hours while it is open.
  if (!dedupe)
    return incident || isFindingTrigger(trigger)
      ? { key: buildAlertGroupKey(namespace, defaultKey), windowMs: Infinity }
      : undefined;
  const key = dedupe.key ? renderCompleteValue(dedupe.key, { input, context: {}, alert }) : defaultKey;
  const windowMs = dedupe.windowMs[alert.severity ?? 'default'] ?? dedupe.windowMs.default;
  if (key !== null) return { key: buildAlertGroupKey(namespace, key), windowMs };
  log('dedupe key missing', { agent: manifest.name, alertId: alert.id });
  return undefined;
}
