import { expect, test } from '@jest/globals';
import { createScheduleEvent } from '../../../lib/triggers/schedule-event.ts';
import { createRefundAgent } from '../../support/api.ts';
import { deployTriggeredAgent } from './support.ts';

test('a schedule with dryRun starts one dry run for each time, and does not suppress an equal real schedule', async () => {
  const {
    refundServer,
    agent: { tools, script },
  } = await createRefundAgent();
  const schedule = { type: 'schedule', rate: '1h' };
  const agent = await deployTriggeredAgent([{ ...schedule, dryRun: true }, schedule], {
    tools: { refund: { ...tools.refund, approval: 'never' } },
    script,
  });
  const [dryRunEvent, realEvent] = agent.deployedDefinition.manifest.triggers.map((trigger) =>
    createScheduleEvent('agent', trigger, '2026-01-01T00:00:00Z'),
  );

  const [{ runId }] = await agent.sendEvent(dryRunEvent);
  expect(await agent.waitForEndOrPause(runId)).toMatchObject({ status: 'succeeded', dryRun: true });
  expect(await agent.sendEvent(dryRunEvent)).toMatchObject([{ outcome: 'redelivered', runId }]);
  expect(refundServer.requests).toEqual([]);

  const [realDelivery] = await agent.sendEvent(realEvent);
  await agent.waitForEndOrPause(realDelivery.runId);
  expect(refundServer.requests).toHaveLength(1);
});
