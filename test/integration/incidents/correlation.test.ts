import { describe, expect, test } from '@jest/globals';
import pMap from 'p-map';
import { MAX_INCIDENT_RUNS } from '../../../lib/triggers/incidents/select-run.ts';
import { createGuardDutyEvent, createSecurityHubEvent } from '../triggers/support.ts';
import { createSiemTrigger, createTriageAgent, HOUR_MS, serveIncidents, serveTriageAgent } from './support.ts';

const createRange = (length) => Array.from({ length }, (_, index) => index);

describe('an alert', () => {
  test('starts a run for a new type or a higher severity, and is otherwise stored as a repeat', async () => {
    const { admin, sendAlert, waitForRun } = await serveTriageAgent();
    const firstDelivery = await sendAlert({ title: 'Port scan' });
    const repeatDelivery = await sendAlert({ hosts: ['WEB-1', 'web-2'] });
    expect(repeatDelivery).toMatchObject({
      outcome: 'repeat',
      runId: firstDelivery.runId,
      incidentId: firstDelivery.incidentId,
    });
    const newTypeDelivery = await sendAlert({ type: 'login', hosts: ['web-2'] });
    const escalationDelivery = await sendAlert({ severity: 'high' });
    expect(await sendAlert({ id: 'a2', hosts: ['db-1'] })).toMatchObject({
      ...repeatDelivery,
      outcome: 'redelivered',
      reason: expect.any(String),
    });
    await Promise.all([newTypeDelivery, escalationDelivery].map(waitForRun));

    const incident = await admin.getIncident(firstDelivery.incidentId);
    expect(incident).toMatchObject({
      title: 'Port scan',
      severity: 'high',
      alertCount: 4,
      runCount: 3,
      verdict: 'benign',
    });
    expect(incident.entities.host).toEqual(['web-1', 'web-2']);
    expect(incident.alerts.map(({ alert, outcome, runId }) => [alert.id, outcome, runId])).toEqual([
      ['a1', 'started', firstDelivery.runId],
      ['a2', 'repeat', firstDelivery.runId],
      ['a3', 'started', newTypeDelivery.runId],
      ['a4', 'started', escalationDelivery.runId],
      ['a2', 'redelivered', firstDelivery.runId],
    ]);
    expect((await sendAlert({ hosts: ['db-1'] })).incidentId).not.toBe(firstDelivery.incidentId);
  });

  test("joins within the window after the entity's last alert, until the incident reaches its retention", async () => {
    const { clock, sendAlert, waitForRun } = await serveTriageAgent({
      retention: '2d',
      trigger: { incident: { entities: ['host'], window: '20h' } },
    });
    const sendAlertAt = async (offsetHours, host) => {
      clock.offsetMs = offsetHours * HOUR_MS;
      const delivery = await sendAlert({ hosts: [host] });
      await waitForRun(delivery);
      return delivery.incidentId;
    };
    const [activeIncidentId, idleIncidentId] = [await sendAlertAt(0, 'busy'), await sendAlertAt(0, 'idle')];
    expect([await sendAlertAt(18, 'busy'), await sendAlertAt(36, 'busy')]).toEqual([
      activeIncidentId,
      activeIncidentId,
    ]);
    expect(await sendAlertAt(36, 'idle')).not.toBe(idleIncidentId);
    expect(await sendAlertAt(49, 'busy')).not.toBe(activeIncidentId);
  });

  test('without an entity has an incident of its own', async () => {
    const { sendAlert } = await serveTriageAgent();
    const deliveries = [await sendAlert({ hosts: [] }), await sendAlert({ hosts: [] })];
    expect(deliveries.map(({ outcome }) => outcome)).toEqual(['started', 'started']);
    expect(new Set(deliveries.map(({ incidentId }) => incidentId)).size).toBe(2);
  });

  test('is grouped with its Security Hub copy after the window, and starts a run when it is reopened', async () => {
    const incident = { entities: ['bucket'], window: '1h' };
    const triggers = ['guardduty', 'securityhub'].map((type) => ({ type, incident }));
    const { admin, clock, waitForRun } = await serveIncidents({ triage: createTriageAgent({ triggers }) });
    const [firstDelivery] = await admin.sendEvent(createGuardDutyEvent('f1'));
    await waitForRun(firstDelivery);
    clock.offsetMs = 5 * HOUR_MS;
    const sendCopy = async (changes) => {
      const findingCopy = {
        Id: 'arn:aws:guardduty:eu-west-1:111122223333:detector/d1/finding/f1',
        ProductArn: 'arn:aws:securityhub:eu-west-1::product/aws/guardduty',
        Region: 'eu-west-1',
        Types: ['TTPs/Discovery/Recon:EC2-Portscan'],
        Severity: { Label: 'MEDIUM' },
      };
      return (await admin.sendEvent(createSecurityHubEvent({ ...findingCopy, ...changes })))[0];
    };
    const { incidentId, runId } = firstDelivery;
    expect(await sendCopy({ UpdatedAt: 'second' })).toMatchObject({ outcome: 'repeat', incidentId, runId });
    expect(await sendCopy({ UpdatedAt: 'third', RecordState: 'ARCHIVED' })).toMatchObject({ outcome: 'skipped' });
    expect(await sendCopy({ UpdatedAt: 'fourth' })).toMatchObject({ outcome: 'started', incidentId });
  });

  test('that is delivered again with other content is listed, and counted once', async () => {
    const { admin, sendAlert } = await serveTriageAgent();
    const { incidentId } = await sendAlert({ id: 'f1' });
    await sendAlert({ id: 'f1', title: 'A copy' });
    expect(await admin.getIncident(incidentId)).toMatchObject({
      alertCount: 1,
      alerts: [{ outcome: 'started' }, { outcome: 'redelivered', alert: { title: 'A copy' } }],
    });
  });

  test('is grouped by dedupe.key within its incident, for dedupe.window', async () => {
    const dedupe = { key: '{{input.rule}}', window: '10m' };
    const { clock, sendAlert, waitForRun } = await serveTriageAgent({ trigger: { dedupe } });
    const firstDelivery = await sendAlert({ rule: 'r1' });
    await waitForRun(firstDelivery);
    expect(await sendAlert({ rule: 'r1', type: 'login' })).toMatchObject({
      outcome: 'repeat',
      runId: firstDelivery.runId,
    });
    expect(await sendAlert({ rule: 'r1', hosts: ['db-1'] })).toMatchObject({ outcome: 'started' });
    clock.offsetMs = HOUR_MS / 2;
    expect(await sendAlert({ rule: 'r1' })).toMatchObject({ outcome: 'started', incidentId: firstDelivery.incidentId });
  });

  test('that links two incidents merges the newer into the older', async () => {
    const { admin, sendAlert, waitForRun, readRunIncident, listIncidentIds } = await serveTriageAgent();
    const olderDelivery = await sendAlert();
    const newerDelivery = await sendAlert({ type: 'login', hosts: ['db-1'] });
    await Promise.all([olderDelivery, newerDelivery].map(waitForRun));
    const { incidentId } = olderDelivery;
    const linkingDelivery = await sendAlert({ type: 'login', hosts: ['db-1', 'web-1'] });
    expect(linkingDelivery).toMatchObject({ outcome: 'repeat', runId: newerDelivery.runId, incidentId });
    expect(await admin.getIncident(newerDelivery.incidentId)).toMatchObject({
      id: incidentId,
      runCount: 2,
      alertCount: 3,
    });
    expect(await listIncidentIds()).toEqual([incidentId]);
    expect(await readRunIncident(await sendAlert({ type: 'malware', hosts: ['db-1'] }))).toMatchObject({
      id: incidentId,
      isNew: false,
      alerts: [{ runId: olderDelivery.runId }, { runId: newerDelivery.runId }],
    });
  });
});

describe('concurrent alerts', () => {
  test('create one incident with one new run when each pair shares a different entity', async () => {
    const { sendAlert, waitForRun, readRunIncident, listIncidentIds } = await serveTriageAgent();
    const indexes = createRange(5);
    const listHosts = (index) => indexes.map((otherIndex) => `host-${[index, otherIndex].sort().join('-')}`);
    const deliveries = await pMap(indexes, (index) => sendAlert({ type: `t${index}`, hosts: listHosts(index) }));
    await pMap(deliveries, waitForRun);
    const incidents = await pMap(deliveries, readRunIncident);
    expect([...new Set(incidents.map(({ id }) => id))]).toEqual(await listIncidentIds());
    expect(incidents.filter(({ isNew }) => isNew)).toHaveLength(1);
  });

  test('of distinct types start a bounded number of runs, and are all stored', async () => {
    const { admin, sendAlert } = await serveTriageAgent();
    const deliveries = await pMap(createRange(30), (index) => sendAlert({ type: `t${index}` }), { concurrency: 6 });
    const repeatDeliveries = deliveries.filter(({ outcome }) => outcome === 'repeat');
    expect(repeatDeliveries).toHaveLength(30 - MAX_INCIDENT_RUNS);
    expect(repeatDeliveries[0].reason).toContain(`limit of ${MAX_INCIDENT_RUNS} runs`);
    const escalationDelivery = await sendAlert({ type: 'malware', severity: 'high' });
    expect(escalationDelivery.outcome).toMatch(/started|queued/);
    expect(await sendAlert({ type: 'miner', severity: 'high' })).toMatchObject({
      outcome: 'repeat',
      runId: escalationDelivery.runId,
    });
    expect(await admin.getIncident(escalationDelivery.incidentId)).toMatchObject({
      alertCount: 32,
      runCount: MAX_INCIDENT_RUNS + 1,
    });
  });
});

describe('shadow mode', () => {
  test.each(['trigger', 'stage'])('of a %s groups alerts, and suppresses no later non-dry run', async (source) => {
    const { admin, catalog, sendAlert, waitForRun } = await serveTriageAgent();
    const { manifest } = catalog.get('triage');
    const dryRunOwner = source === 'trigger' ? manifest.triggers[0] : manifest;
    dryRunOwner.dryRun = true;
    const dryRunDelivery = await sendAlert({ id: 'f1' });
    expect(await waitForRun(dryRunDelivery)).toMatchObject({ status: 'succeeded', dryRun: true });
    expect(await sendAlert({ id: 'f1' })).toMatchObject({ outcome: 'redelivered', runId: dryRunDelivery.runId });
    expect(await sendAlert({ id: 'f2' })).toMatchObject({
      outcome: 'repeat',
      runId: dryRunDelivery.runId,
      dryRun: true,
    });
    expect(await admin.getIncident(dryRunDelivery.incidentId)).toMatchObject({ dryRun: true, alertCount: 2 });

    dryRunOwner.dryRun = undefined;
    const realDelivery = await sendAlert({ id: 'f1' });
    expect(realDelivery.outcome).toBe('started');
    expect(realDelivery.incidentId).not.toBe(dryRunDelivery.incidentId);
    expect((await waitForRun(realDelivery)).dryRun).toBeUndefined();
  });

  test("of a stage does not consume a request's idempotency key", async () => {
    const { catalog, sendRequest } = await serveTriageAgent({ task: 'Triage.' });
    const startRun = async () =>
      (await sendRequest('/agents/triage/runs', { body: '{}', headers: { 'idempotency-key': 'k' } })).json();
    catalog.get('triage').manifest.dryRun = true;
    const { runId } = await startRun();
    expect(await startRun()).toMatchObject({ runId, dryRun: true });
    catalog.get('triage').manifest.dryRun = undefined;
    expect(await startRun()).toEqual(expect.objectContaining({ runId: expect.not.stringMatching(runId) }));
  });

  test('is not used by ?dryRun=true, which joins no incident', async () => {
    const { sendAlert, listIncidentIds } = await serveTriageAgent();
    await sendAlert({ id: 'f1' }, { dryRun: true });
    expect(await sendAlert({ id: 'f1' }, { dryRun: true })).toMatchObject({ outcome: 'started', dryRun: true });
    expect(await listIncidentIds()).toEqual([]);
  });
});

describe('GET /incidents', () => {
  test('lists each incident once across pages, and filters by agent, entity and time', async () => {
    const { admin, clock, sendAlert, waitForRun, listIncidentIds } = await serveTriageAgent();
    const olderDelivery = await sendAlert();
    const newerDelivery = await sendAlert({ hosts: ['db-1'] });
    await waitForRun(await sendAlert({ type: 'login', hosts: ['web-1', 'web-2'] }));
    await waitForRun(await sendAlert({ type: 'malware', hosts: ['web-2'] }));
    await sendAlert({ hosts: ['db-1', 'db-2'] });
    clock.offsetMs = 5 * HOUR_MS;
    const latestDelivery = await sendAlert({ hosts: ['mail'] });

    const pagedIds = [];
    for (let cursor = undefined; cursor !== null;) {
      const page = await admin.listIncidents({ limit: 1, cursor });
      pagedIds.push(...page.incidents.map(({ id }) => id));
      ({ cursor } = page);
    }
    expect(pagedIds).toEqual([latestDelivery, newerDelivery, olderDelivery].map(({ incidentId }) => incidentId));
    expect(await listIncidentIds({ entity: 'WEB-2' })).toEqual([olderDelivery.incidentId]);
    expect(await listIncidentIds({ entity: 'db-2' })).toEqual([newerDelivery.incidentId]);
    expect(await listIncidentIds({ since: '1h' })).toEqual([latestDelivery.incidentId]);
    expect(await listIncidentIds({ until: '1h', agent: 'triage' })).toEqual(pagedIds.slice(1));
  });

  test('omits a deleted run, and an incident ends with its last run', async () => {
    const { admin, sendAlert, waitForRun, listIncidentIds } = await serveTriageAgent();
    const deliveries = [await sendAlert({ title: 'First' }), await sendAlert({ type: 'login', title: 'Second' })];
    await pMap(deliveries, waitForRun);
    const { incidentId } = deliveries[0];
    await admin.deleteRun(deliveries[0].runId);
    expect((await admin.listIncidents()).incidents).toMatchObject([{ id: incidentId, title: 'Second', runCount: 1 }]);
    await admin.deleteRun(deliveries[1].runId);
    await expect(admin.getIncident(incidentId)).rejects.toMatchObject({ status: 404 });
    const nextDelivery = await sendAlert();
    expect(nextDelivery.incidentId).not.toBe(incidentId);
    expect(await listIncidentIds()).toEqual([nextDelivery.incidentId]);
  });

  test('separates tenants, shows only masked values, and erasure deletes every item', async () => {
    const identifyCaller = ({ req }) => {
      const [name] = req.header('authorization').split(' ').slice(1);
      return {
        caller: `test:${name}`,
        name,
        permissions: ['operate', 'run'],
        context: name === 'admin' ? undefined : { tenant: name },
      };
    };
    const definition = { tenant: '{{input.org}}', redact: ['email'], triggers: [createSiemTrigger()] };
    const api = await serveIncidents({ triage: createTriageAgent(definition) }, { identifyCaller });
    const { admin, runtime, sendAlert } = api;
    const acmeDelivery = await sendAlert({
      org: 'acme',
      email: 'user@example.com',
      title: 'Login by user@example.com',
    });
    const globexDelivery = await sendAlert({ org: 'globex' });
    await pMap([acmeDelivery, globexDelivery], api.waitForRun);
    const client = api.createClient('acme');
    expect((await client.listIncidents()).incidents).toMatchObject([
      { id: acmeDelivery.incidentId, title: 'Login by [redacted]' },
    ]);
    await expect(client.getIncident(globexDelivery.incidentId)).rejects.toMatchObject({ status: 404 });
    await expect(client.listIncidents({ tenant: 'globex' })).rejects.toMatchObject({ status: 403 });

    const countIncidentItems = async () =>
      (await Array.fromAsync(runtime.table.scanExpiredKeys(Number.MAX_SAFE_INTEGER))).filter(({ pk }) =>
        /^(incident|links)#/.test(pk),
      ).length;
    const itemCount = await countIncidentItems();
    await admin.deleteTenant('acme');
    expect(await countIncidentItems()).toBe(itemCount / 2);
    expect(await api.listIncidentIds()).toEqual([globexDelivery.incidentId]);
  });
});
