import { expect, test } from '@jest/globals';
import { callTool } from '../../support/agent.ts';
import { startHttpServer } from '../../support/server.ts';

const [ID, NEXT_ID] = [7615917337495251231n, 7615917337495251232n];
const credentials = { AWS_REGION: 'us-east-1', AWS_ACCESS_KEY_ID: 'test', AWS_SECRET_ACCESS_KEY: 'test' };
const options = { input: { id: ID } };

test('a JavaScript tool receives a bigint, can serialize it, and returns one', async () => {
  const source = 'export const handler = ({ id }) => ({ next: id + 1n, json: JSON.stringify({ id }) });';
  const { output } = await callTool(
    { type: 'code', file: 'tool.mjs', fixed: { id: '{{input.id}}' } },
    {},
    { ...options, files: { 'tool.mjs': source } },
  );
  expect(output).toEqual({ next: NEXT_ID, json: `{"id":${ID}}` });
});

test('run_code receives a bigint and returns one', async () => {
  const code = 'console.log(input); [input.id + 1n, String(input.id), JSON.stringify(input), 2n]';
  const { output } = await callTool({ type: 'run_code' }, { code }, options);
  expect(output).toEqual({ value: [NEXT_ID, `${ID}`, `{"id":"${ID}"}`, 2], console: `{"id":${ID}}` });
});

test('a lambda tool sends and reads exact integers', async () => {
  const server = await startHttpServer((_, response) => response.end(`{"next":${NEXT_ID}}`));
  Object.assign(process.env, credentials, { AWS_ENDPOINT_URL: server.url });
  const { output } = await callTool({ type: 'lambda', function: 'lookup', fixed: { id: '{{input.id}}' } }, {}, options);
  expect([server.requests[0].body, output]).toEqual([`{"id":${ID}}`, { next: NEXT_ID }]);
});

test('an aws tool sends exact integers', async () => {
  const server = await startHttpServer(() => ({}));
  const fixed = { TableName: '{{input.id}}', ProvisionedThroughput: { ReadCapacityUnits: '{{input.id}}' } };
  await callTool(
    { type: 'aws', action: 'dynamodb:UpdateTable', resources: ['*'], fixed },
    {},
    { ...options, env: { ...credentials, AWS_ENDPOINT_URL: server.url } },
  );
  expect(server.requests[0].body).toBe(`{"TableName":"${ID}","ProvisionedThroughput":{"ReadCapacityUnits":${ID}}}`);
});

async function callAws(action, fixed, responseBody, toolOptions) {
  const server = await startHttpServer((_, response) =>
    response
      .setHeader('content-type', responseBody.startsWith('<') ? 'text/xml' : 'application/json')
      .end(responseBody),
  );
  const { output } = await callTool(
    { type: 'aws', action, resources: ['*'], fixed, ...toolOptions },
    {},
    { ...options, env: { ...credentials, AWS_ENDPOINT_URL: server.url } },
  );
  return { output, request: server.requests[0] };
}

test('an aws tool reads exact integers from a JSON response', async () => {
  const members = `"TableName":"${ID}","ItemCount":${ID},"TableSizeBytes":${NEXT_ID},"CreationDateTime":1.700000000123456789E9`;
  const { output } = await callAws('dynamodb:DescribeTable', { TableName: 't' }, `{"Table":{${members}}}`);
  expect(output.Table).toEqual({
    TableName: `${ID}`,
    ItemCount: ID,
    TableSizeBytes: NEXT_ID,
    CreationDateTime: '2023-11-14T22:13:20.123Z',
  });
});

test.each([
  [
    'ec2:DescribeSnapshots',
    {},
    `<DescribeSnapshotsResponse><snapshotSet>
      <item><description>${NEXT_ID}</description><fullSnapshotSizeInBytes>${ID}</fullSnapshotSizeInBytes></item>
      <item><volumeSize>1000000000000000</volumeSize><fullSnapshotSizeInBytes>${NEXT_ID}</fullSnapshotSizeInBytes></item>
    </snapshotSet></DescribeSnapshotsResponse>`,
    {
      Snapshots: [
        { Description: `${NEXT_ID}`, FullSnapshotSizeInBytes: ID },
        { VolumeSize: 1e15, FullSnapshotSizeInBytes: NEXT_ID },
      ],
    },
  ],
  [
    's3:ListObjectsV2',
    { Bucket: 'b' },
    `<ListBucketResult><Contents>
      <Key>${ID}</Key><Size>${NEXT_ID}</Size><LastModified>2025-01-31T09:00:00Z</LastModified>
    </Contents></ListBucketResult>`,
    { Contents: [{ Key: `${ID}`, Size: NEXT_ID, LastModified: '2025-01-31T09:00:00.000Z' }] },
  ],
  [
    'cloudformation:DescribeAccountLimits',
    {},
    `<DescribeAccountLimitsResponse><DescribeAccountLimitsResult><AccountLimits>
      <member><Value>-${ID}</Value></member><member><Value>1.0E20</Value></member>
    </AccountLimits></DescribeAccountLimitsResult></DescribeAccountLimitsResponse>`,
    { AccountLimits: [{ Value: -ID }, { Value: 10n ** 20n }] },
  ],
])('%s reads exact integers from an XML response', async (action, fixed, body, expected) => {
  expect((await callAws(action, fixed, body)).output).toEqual(expected);
});

test('an aws tool parses the integers and floats of a document-typed member as numeric values', async () => {
  const body = `{"Findings":[{"id":${ID},"ratio":0.12345678901234567891}]}`;
  const { output } = await callAws('securityhub:GetFindingsV2', {}, body);
  expect(output).toEqual({ Findings: [{ id: ID, ratio: 0.12345678901234568 }] });
});

test.each([
  ['s3:GetObject', { Bucket: 'b', Key: 'k' }, 'Body'],
  ['s3:GetBucketPolicy', { Bucket: 'b' }, 'Policy'],
  ['lambda:Invoke', { FunctionName: 'f' }, 'Payload'],
])('%s returns a JSON payload byte for byte', async (action, fixed, member) => {
  const body = `{ "id": ${ID} }`;
  const { output } = await callAws(action, fixed, body, { encoding: 'utf8' });
  expect(output[member]).toBe(body);
});

test.each([
  ['ec2:CreateCustomerGateway', { Type: 'ipsec.1', BgpAsnExtended: '{{input.id}}' }, `BgpAsnExtended=${ID}`],
  ['sts:GetSessionToken', { DurationSeconds: '{{input.id}}' }, `DurationSeconds=${ID}`],
  [
    's3:PutBucketLifecycleConfiguration',
    {
      Bucket: 'b',
      LifecycleConfiguration: { Rules: [{ Status: 'Enabled', Filter: { ObjectSizeLessThan: '{{input.id}}' } }] },
    },
    `<ObjectSizeLessThan>${ID}<`,
  ],
])('%s sends exact integers', async (action, fixed, expected) => {
  expect((await callAws(action, fixed, '')).request.body).toContain(expected);
});
