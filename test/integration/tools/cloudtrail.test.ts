import { CloudTrailClient, LookupEventsCommand } from '@aws-sdk/client-cloudtrail';
import { describe, expect, test } from '@jest/globals';
import { handleEvent } from '../../../lib/tools/cloudtrail/handler.entry.ts';
import { enqueueLookup } from '../../../lib/tools/cloudtrail/lookup-queue.ts';
import { runAgent } from '../../support/agent.ts';
import { startCloudTrail } from '../../support/cloudtrail.ts';

const START_MS = Date.now() - 3_600_000;
const USER = { arn: 'arn:aws:iam::111122223333:user/team/Deploy', userName: 'Deploy', accessKeyId: 'AKIA1' };
const createSession = (name) => ({ arn: `arn:aws:sts::111122223333:assumed-role/Admin/${name}` });
const createRecords = (fieldsList) =>
  fieldsList.map((fields, index) => ({
    eventID: String(index),
    eventTime: new Date(START_MS + index * 1000).toISOString(),
    eventSource: 'ec2.amazonaws.com',
    eventName: 'DescribeVpcs',
    readOnly: true,
    awsRegion: 'us-east-1',
    sourceIPAddress: '192.0.2.1',
    userIdentity: USER,
    ...fields,
  }));

/** Runs the tool's function in this process, with the real SDK. */
async function lookUpEvents({ env }, event) {
  class Client extends CloudTrailClient {
    constructor(config) {
      super({ ...config, endpoint: env.AWS_ENDPOINT_URL, credentials: { accessKeyId: 'OWN', secretAccessKey: 'x' } });
    }
  }
  const defaults = { filters: {}, regions: [], region: 'us-east-1', sinceMs: START_MS - 1000, untilMs: Date.now() };
  const { result } = await handleEvent(
    { ...defaults, deadlineMs: Date.now() + 60_000, ...event },
    { operations: { 'cloudtrail:LookupEvents': { Client, Command: LookupEventsCommand } } },
  );
  return { ...result, ids: result.records.map(({ eventID }) => Number(eventID)) };
}

describe('filters', () => {
  const records = createRecords([
    {},
    { userIdentity: createSession('Deploy'), sourceIPAddress: '2001:db8::1', resources: [{ ARN: 'i-1' }] },
    { userIdentity: createSession('other'), sourceIPAddress: '198.51.100.7', requestParameters: { name: 'logs' } },
    { eventName: 'CreateUser', sourceIPAddress: 'AWS Internal', requestParameters: { name: 'logs-2' } },
  ]);

  test.each([
    [{ accessKey: 'akia1' }, [0, 3], ['AccessKeyId']],
    [{ accessKey: 'AKIA2' }, [], ['AccessKeyId']],
    [{ principal: USER.arn }, [0, 3], ['Username']],
    [{ principal: 'arn:aws:iam::111122223333:user/deploy' }, [0, 3], ['Username', undefined]],
    [{ principal: createSession('Deploy').arn }, [1], ['Username']],
    [{ principal: 'arn:aws:iam::111122223333:role/path/Admin' }, [1, 2], [undefined]],
    [{ principal: 'Admin' }, [1, 2], ['Username', undefined]],
    [{ principal: 'Deploy', eventName: 'iam:DeleteUser' }, [], ['Username']],
    [{ address: '198.51.100.0/24' }, [2], [undefined]],
    [{ address: '2001:DB8:0::1', eventName: 'DescribeVpcs' }, [1], ['EventName']],
    [{ resource: 'arn:aws:ec2:us-east-1:111122223333:instance/i-1' }, [1], ['ResourceName', 'ResourceName']],
    [{ resource: 'logs' }, [2], ['ResourceName', undefined]],
  ])('%j finds %j with the attributes %j', async (filters, expectedIds, expectedKeys) => {
    const trail = await startCloudTrail(records);
    expect(await lookUpEvents(trail, { filters })).toMatchObject({ ids: expectedIds, gaps: [] });
    expect(trail.lookups.map(({ attributes }) => attributes[0]?.AttributeKey)).toEqual(expectedKeys);
  });

  test("scans if the index has only the events of a session that has the user's name", async () => {
    const trail = await startCloudTrail(createRecords([{}, { userIdentity: createSession('deploy') }]));
    const filters = { principal: 'arn:aws:iam::111122223333:user/deploy' };
    expect(await lookUpEvents(trail, { filters })).toMatchObject({ ids: [0], gaps: [] });
  });

  test.each([{ address: 'example' }, { principal: 'arn:aws:s3:::logs' }])('rejects %j', async (filters) => {
    await expect(lookUpEvents(await startCloudTrail([]), { filters })).rejects.toThrow(/which is not/);
  });
});

describe('coverage', () => {
  const records = createRecords(Array(120).fill({}));

  test('one lookup is never throttled, and concurrent lookups all complete', async () => {
    const trail = await startCloudTrail(records, { isRateLimited: true });
    expect((await lookUpEvents(trail)).ids).toHaveLength(120);
    expect(trail.lookups.map(({ error }) => error)).toEqual([undefined, undefined, undefined]);

    const throttledTrail = await startCloudTrail(records, {
      getError: () => throttledTrail.lookups.length < 2 && 'ThrottlingException',
    });
    const results = await Promise.all([lookUpEvents(throttledTrail), lookUpEvents(throttledTrail)]);
    expect(results.map(({ ids, gaps }) => [ids.length, gaps])).toEqual(Array(2).fill([120, []]));
  });

  test('queued lookups of one page are never throttled', async () => {
    const trail = await startCloudTrail([], { isRateLimited: true });
    await Promise.all(
      Array.from({ length: 4 }, () => enqueueLookup('444455556666', 30_000, () => lookUpEvents(trail))),
    );
    expect(trail.lookups.map(({ error }) => error)).toEqual(Array(4).fill(undefined));
  });

  test('returns the events that it read before the deadline, and reports the unread time range', async () => {
    const trail = await startCloudTrail(records, { getError: ({ offset }) => offset > 0 && 'ThrottlingException' });
    const { ids, gaps } = await lookUpEvents(trail, { deadlineMs: Date.now() + 4000 });
    expect(ids).toHaveLength(50);
    expect(gaps).toEqual([
      expect.stringMatching(`up to ${records[70].eventTime.slice(0, 19)}.* were not read. The timeout`),
    ]);
  });

  test('reads the older writes before reads fill the response', async () => {
    const largeRecords = createRecords([{ readOnly: false }, ...Array(80).fill({ userAgent: 'x'.repeat(80_000) })]);
    const { ids, gaps } = await lookUpEvents(await startCloudTrail(largeRecords));
    expect(ids.slice(0, 2)).toEqual([0, 13]);
    expect(gaps).toEqual([expect.stringContaining('except for writes. The size limit')]);
  });

  test('reports a region that rejects the lookup, and fails if all do', async () => {
    const trail = await startCloudTrail(records.slice(0, 1), {
      getError: ({ region }) => region !== 'us-east-1' && 'AccessDeniedException',
    });
    expect(await lookUpEvents(trail, { region: 'eu-west-1' })).toMatchObject({
      ids: [0],
      gaps: [expect.stringMatching(/^In eu-west-1, .*AccessDeniedException/)],
    });
    await expect(lookUpEvents(trail, { regions: ['eu-west-1'] })).rejects.toThrow('AccessDeniedException');
  });
});

test('an agent gets a masked summary from the assumed role, and queries records that have no session token', async () => {
  const responseElements = { credentials: { accessKeyId: 'ASIA2', sessionToken: 'SESSION-TOKEN' } };
  const { env, lookups, roleRequests } = await startCloudTrail(
    createRecords([
      { eventName: 'AssumeRole', requestParameters: { externalId: 'VENDOR-ID' }, responseElements },
      {
        eventName: 'CreateKeyPair',
        readOnly: false,
        awsRegion: 'eu-west-1',
        requestParameters: { email: 'a@example.com' },
      },
    ]),
  );
  const calls = [
    { tool: 'trail', input: { accessKey: 'AKIA1', principal: '', since: '100d' } },
    { tool: 'analyse_tool_result', input: { id: 'c1', query: 'records[0].responseElements.credentials' } },
    { tool: 'run_code', input: { code: 'readResult("c1").records.length' } },
    { tool: 'trail', input: { regions: ['localhost/'] } },
  ];
  const role = 'arn:aws:iam::{{input.account}}:role/Read';
  const { result, requests } = await runAgent(
    {
      redact: ['email'],
      tools: {
        trail: { type: 'cloudtrail', role, region: 'eu-west-1', externalId: { secret: 'org' } },
        run_code: null,
      },
    },
    {
      input: { account: '111122223333' },
      env: { ...env, ORG: 'external-1' },
      script: ({ step }) => (calls[step - 1] ? { calls: [calls[step - 1]] } : { text: 'Done.' }),
    },
  );
  const [summary, ...outputs] = result.steps.flatMap(({ toolCalls }) => toolCalls.map(({ output }) => output));

  expect(summary).toMatch(/^PARTIAL COVERAGE. 2 CloudTrail events.*90 days.*Account: 111122223333.*email=\[redacted]/s);
  expect(outputs).toEqual([
    { result: { accessKeyId: 'ASIA2', sessionToken: '[removed]' } },
    { value: 2 },
    expect.stringContaining('is not an AWS region'),
  ]);
  expect(JSON.stringify(requests)).not.toMatch(/SESSION-TOKEN|VENDOR-ID|a@example/);
  expect(lookups.map(({ accessKey, region }) => `${accessKey} ${region}`).sort()).toEqual([
    'ASSUMED eu-west-1',
    'ASSUMED us-east-1',
  ]);
  expect(roleRequests).toMatchObject([{ RoleArn: 'arn:aws:iam::111122223333:role/Read', ExternalId: 'external-1' }]);
  expect(JSON.parse(roleRequests[0].Policy).Statement).toMatchObject([{ Action: ['cloudtrail:LookupEvents'] }]);
});
