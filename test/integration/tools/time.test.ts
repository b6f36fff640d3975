import { expect, test } from '@jest/globals';
import { callTool } from '../../support/agent.ts';

const callTimeTool = (args, toolOptions = {}) => callTool({ type: 'time', ...toolOptions }, args);

test('returns the current time, in UTC by default', async () => {
  const startTimeMs = Date.now();
  const { output } = await callTimeTool({});
  expect(output).toMatchObject({ zone: 'UTC', offset: '+00:00' });
  expect(Date.parse(output.time)).toBeGreaterThanOrEqual(startTimeMs);
  expect(Date.parse(output.time)).toBeLessThanOrEqual(Date.now());
});

test.each([
  ['2026-03-08T06:59:59Z', 'America/New_York', '2026-03-08T01:59:59-05:00', 'Sunday'],
  ['2026-03-08T07:00:00Z', 'America/New_York', '2026-03-08T03:00:00-04:00', 'Sunday'],
  ['2026-01-01 23:30:00+01', 'Asia/Kathmandu', '2026-01-02T04:15:00+05:45', 'Friday'],
  [1682374606, undefined, '2023-04-25T07:16:46+09:00', 'Tuesday'],
  ['1682374606245', 'America/St_Johns', '2023-04-24T19:46:46.245-02:30', 'Monday'],
])('formats %s in time zone %s', async (at, zone, expectedTime, weekday) => {
  expect((await callTimeTool({ at, zone }, { zone: 'Asia/Tokyo' })).output).toMatchObject({
    time: expectedTime,
    weekday,
  });
});

test.each([
  [{ zone: 'Mars/Olympus' }, 'IANA'],
  [{ zone: 'BST' }, 'IANA'],
  [{ zone: 'T00:00[Europe/Paris]' }, 'IANA'],
  [{ at: '2026-02-30T10:00:00Z' }, 'valid date'],
  [{ at: '2026-02-01T10:00:00' }, 'offset'],
  [{ at: 1e18 }, 'not an instant'],
])('rejects %j', async (args, message) => {
  expect(await callTimeTool(args)).toMatchObject({ status: 'error', output: expect.stringContaining(message) });
});

test('rejects a default zone that does not exist', async () => {
  await expect(callTimeTool({}, { zone: 'Paris' })).rejects.toThrow('"Paris" is not a time zone');
});
