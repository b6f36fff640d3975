import { expect, test } from '@jest/globals';
import { buildAlertGroupKey } from '../../../lib/io/storage/keys.ts';
import { assignGroupRun } from '../../../lib/triggers/groups.ts';
import { createEnvelope, createGuardDutyEvent, createSecurityHubEvent, deployTriggeredAgent } from './support.ts';

const PRODUCT_ARN = 'arn:aws:securityhub:eu-west-1::productv2/aws/securityhub';

const createOcsfEvent = (changes = {}) =>
  createEnvelope('aws.securityhub', 'Findings Imported V2', {
    findings: [
      {
        finding_info: { uid: 'control-1' },
        metadata: { product: { uid: PRODUCT_ARN } },
        cloud: { account: { uid: '111122223333' }, region: 'eu-west-1' },
        severity_id: 4,
        time: 1,
        ...changes,
      },
    ],
  });

test('the ASFF and OCSF events of one finding start one run', async () => {
  const agent = await deployTriggeredAgent([{ type: 'securityhub' }]);
  const otherProductEvent = createOcsfEvent({
    metadata: { product: { uid: PRODUCT_ARN.replace(/securityhub$/, 'macie') } },
  });
  expect(
    await agent.collectOutcomes(createSecurityHubEvent({}), createOcsfEvent(), createOcsfEvent(), otherProductEvent),
  ).toEqual(['started', 'repeat', 'redelivered', 'started']);
});

test('an OCSF finding joins the group that version 0.1 stored for it, until it closes', async () => {
  const agent = await deployTriggeredAgent([{ type: 'securityhub' }, { type: 'guardduty' }]);
  const { runs, table } = agent.runtime;
  const [{ runId }] = await agent.sendEvent(createGuardDutyEvent('any', { severity: 8 }));
  const storedKey = buildAlertGroupKey('agent', ['111122223333', 'eu-west-1', PRODUCT_ARN, 'control-1']);
  await assignGroupRun(table, storedKey, await runs.read(runId), { windowNumber: 1, windowMs: Infinity });

  expect(await agent.sendEvent(createOcsfEvent())).toMatchObject([{ outcome: 'repeat', runId }]);
  const events = [createOcsfEvent({ time: 2, status_id: 4 }), createOcsfEvent({ time: 3 })];
  expect(await agent.collectOutcomes(...events)).toEqual(['skipped', 'started']);
});
