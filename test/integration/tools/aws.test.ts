import { describe, expect, test } from '@jest/globals';
import { callTool } from '../../support/agent.ts';
import { startHttpServer } from '../../support/server.ts';
import { compileTool, getCompileErrorMessage } from './compile-tool.ts';

/** Calls the tool with the real SDK, against a loopback stub of every service. */
async function callAwsTool(toolOptions, args, handler, { input, env } = {}) {
  const { url, requests } = await startHttpServer(handler);
  const { status, output } = await callTool({ type: 'aws', ...toolOptions }, args, {
    input,
    env: {
      ...process.env,
      AWS_ENDPOINT_URL: url,
      AWS_REGION: 'us-east-1',
      AWS_ACCESS_KEY_ID: 'OWN',
      AWS_SECRET_ACCESS_KEY: 'test',
      ...env,
    },
  });
  return { status, output, text: JSON.stringify(output), requests };
}

const parseForm = ({ body }) => Object.fromEntries(new URLSearchParams(body));
const compileAwsTool = (toolOptions, files) => compileTool({ type: 'aws', ...toolOptions }, files);

describe('aws tool invocation', () => {
  test('merges paginated DescribeInstances responses and applies `select`', async () => {
    const { output, requests } = await callAwsTool(
      { action: 'ec2:DescribeInstances', select: 'Reservations[].Instances[].[InstanceId, LaunchTime]' },
      { Filters: [{ Name: 'tag:team', Values: ['a&b'] }] },
      (request, response) => {
        const isFirstPage = !parseForm(request).NextToken;
        return response.end(`<DescribeInstancesResponse>${isFirstPage ? '<nextToken>t</nextToken>' : ''}
          <reservationSet><item><instancesSet><item><instanceId>i-${isFirstPage ? 1 : 2}</instanceId>
          <launchTime>2025-01-31T09:00:00Z</launchTime></item></instancesSet></item></reservationSet>
          </DescribeInstancesResponse>`);
      },
    );
    expect(output).toEqual([
      ['i-1', '2025-01-31T09:00:00.000Z'],
      ['i-2', '2025-01-31T09:00:00.000Z'],
    ]);
    expect(parseForm(requests[1])).toMatchObject({ 'Filter.1.Value.1': 'a&b', NextToken: 't' });
  });

  const serveThreePages = ({ body }) => {
    const page = Number(JSON.parse(body).nextToken ?? 0);
    return { findingIds: [`${page}a`, `${page}b`], nextToken: page < 2 ? String(page + 1) : '' };
  };
  const matchLimitNote = (limit) => expect.stringContaining(`limit of ${limit}`);

  test.each([
    [{ limit: 6 }, { FindingIds: ['0a', '0b', '1a', '1b', '2a', '2b'] }, 3],
    [{ maxPages: 1 }, { more: matchLimitNote('1 page'), FindingIds: ['0a', '0b'] }, 1],
    [{ limit: 2 }, { more: matchLimitNote('2 items'), FindingIds: ['0a', '0b'] }, 1],
    [
      { limit: 5, select: 'FindingIds' },
      { more: matchLimitNote('5 items'), result: ['0a', '0b', '1a', '1b', '2a'] },
      3,
    ],
  ])('reports in "more" whether results were omitted with %j', async (toolOptions, expected, pageCount) => {
    const { output, requests } = await callAwsTool(
      { action: 'guardduty:ListFindings', ...toolOptions },
      { DetectorId: 'd' },
      serveThreePages,
    );
    expect(output).toEqual(expected);
    expect(requests).toHaveLength(pageCount);
  });

  test('encodes and decodes blobs, and sums Count across pages', async () => {
    const key = { id: { B: '/wA=' } };
    const { output, requests } = await callAwsTool(
      { action: 'dynamodb:Scan', fixed: { TableName: 't' } },
      { ExpressionAttributeValues: { ':id': key.id } },
      ({ body }) => ({ Items: [key], Count: 1, ...(!JSON.parse(body).ExclusiveStartKey && { LastEvaluatedKey: key }) }),
    );
    expect(output).toEqual({ Items: [key, key], Count: 2 });
    expect(JSON.parse(requests[1].body)).toEqual({
      TableName: 't',
      ExpressionAttributeValues: { ':id': key.id },
      ExclusiveStartKey: key,
    });
  });

  const getObjectTool = { action: 's3:GetObject', fixed: { Bucket: 'logs' }, encoding: 'utf8' };

  test('serializes a timestamp parameter, and decodes Body as UTF-8', async () => {
    const args = { Key: 'a b.txt', IfModifiedSince: '2025-01-31T10:00:00+01:00' };
    const { output, requests } = await callAwsTool(getObjectTool, args, (_, response) => response.end('größe'));
    expect(output.Body).toBe('größe');
    expect(requests[0].headers['if-modified-since']).toBe('Fri, 31 Jan 2025 09:00:00 GMT');
  });

  test('returns status "error" for a response body over 6 MB', async () => {
    const { status, text } = await callAwsTool(getObjectTool, { Key: 'k' }, (_, response) =>
      response.end(Buffer.alloc(2e7)),
    );
    expect([status, text]).toEqual(['error', expect.stringContaining('6 MB')]);
  });

  test.each([
    ['an unlisted parameter', { action: 'guardduty:ListDetectors' }, { NextToken: 't' }, 'NextToken'],
    [
      'a misspelt member',
      { action: 'guardduty:ListFindings' },
      { DetectorId: 'd', FindingCriteria: { Criteria: {} } },
      'It has: Criterion',
    ],
    [
      'a timestamp without a UTC offset',
      getObjectTool,
      { Key: 'k', IfModifiedSince: '2025-01-31T10:00' },
      'with its zone',
    ],
    [
      'a non-base64 string for a blob parameter',
      { action: 'lambda:Invoke' },
      { FunctionName: 'f', Payload: '{"a":1}' },
      'must be base64',
    ],
  ])('rejects %s without sending a request', async (_, toolOptions, args, message) => {
    const { status, text, requests } = await callAwsTool(toolOptions, args, () => ({}));
    expect([status, text, requests]).toEqual(['error', expect.stringContaining(message), []]);
  });

  test('a queue URL does not determine the endpoint host', async () => {
    const otherServer = await startHttpServer(() => ({}));
    const { requests } = await callAwsTool(
      { action: 'sqs:PurgeQueue' },
      { QueueUrl: `${otherServer.url}/1/q` },
      () => ({}),
    );
    expect([requests.length, otherServer.requests.length]).toEqual([1, 0]);
  });
});

describe('a write', () => {
  const archiveFindings = (handler, options) =>
    callAwsTool({ action: 'guardduty:ArchiveFindings' }, { DetectorId: 'd', FindingIds: ['f'] }, handler, options);
  const createErrorHandler = (status, type) => (_, response) =>
    response.writeHead(status, { 'x-amzn-errortype': type }).end('{"message":"no"}');

  test.each([
    ['succeeds', () => ({}), 'ok'],
    ['is rejected', createErrorHandler(400, 'BadRequestException'), 'error'],
    ['receives HTTP 500', createErrorHandler(500, 'InternalServerErrorException'), 'unknown'],
    ['loses its connection', (_, response) => response.destroy(), 'unknown'],
  ])('that %s is sent once', async (_, handler, expected) => {
    const { status, requests } = await archiveFindings(handler);
    expect([status, requests.length]).toEqual([expected, 1]);
  });

  test('that is throttled is retried', async () => {
    const handlers = [createErrorHandler(400, 'ThrottlingException'), () => ({})];
    const { status, requests } = await archiveFindings((...handlerArgs) => handlers.shift()(...handlerArgs));
    expect([status, requests.length]).toEqual(['ok', 2]);
  });

  test('with no region has status "error" and is not sent', async () => {
    const { status, text } = await archiveFindings(() => ({}), { env: { AWS_REGION: undefined } });
    expect([status, text]).toEqual(['error', expect.stringContaining('Nothing was sent')]);
  });
});

describe('cross-account access', () => {
  const toolOptions = {
    action: 'guardduty:ListDetectors',
    role: 'arn:aws:iam::{{input.account}}:role/Audit',
    region: '{{input.region}}',
    resources: [`arn:\${AWS::Partition}:guardduty:\${AWS::Region}:\${AWS::AccountId}:detector/*`],
  };
  const input = { account: '012345678901', region: 'eu-west-2' };

  test('assumes the role with a session policy that allows only the action', async () => {
    const handler = (request, response) =>
      request.method === 'GET'
        ? { detectorIds: ['d'] }
        : response.end(`<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>MEMBER</AccessKeyId>
            <SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken></Credentials></AssumeRoleResult></AssumeRoleResponse>`);
    const { output, requests } = await callAwsTool(toolOptions, {}, handler, { input });

    expect(output).toEqual({ DetectorIds: ['d'] });
    const { RoleArn, Policy } = parseForm(requests[0]);
    expect(RoleArn).toBe('arn:aws:iam::012345678901:role/Audit');
    expect(JSON.parse(Policy).Statement).toEqual([
      {
        Effect: 'Allow',
        Action: [toolOptions.action],
        Resource: ['arn:aws:guardduty:eu-west-2:012345678901:detector/*'],
      },
    ]);
    expect(requests[1].headers.authorization).toMatch(/Credential=MEMBER\/\d+\/eu-west-2\/guardduty/);
  });

  test.each([
    { account: '012345678901:role/Admin/' },
    { account: 12345678901 },
    { region: 'localhost/' },
    { region: 'localhost' },
  ])('rejects the invalid account or region %j without sending a request', async (values) => {
    const { status, text, requests } = await callAwsTool(toolOptions, {}, () => ({}), {
      input: { ...input, ...values },
    });
    expect([status, text, requests]).toEqual(['error', expect.stringContaining('Nothing was sent'), []]);
  });

  test('grants only sts:AssumeRole on the role, in any account', () => {
    expect(compileAwsTool(toolOptions).requirement.permissions).toEqual([
      { kind: 'iam', actions: ['sts:AssumeRole'], resources: ['arn:aws:iam::*:role/Audit'] },
    ]);
  });
});

describe('aws tool compilation', () => {
  test.each([
    ['ec2:DescribeInstances', 'ec2:DescribeInstances', 'read'],
    ['SNS:publish', 'sns:Publish', 'write'],
    ['eventbridge:PutEvents', 'events:PutEvents', 'write'],
    ['states:DescribeExecution', 'states:DescribeExecution', 'read'],
    ['s3:ListObjectsV2', 's3:ListBucket', 'read'],
    ['s3:ListBucket', 's3:ListBucket', 'read'],
    ['lambda:InvokeFunction', 'lambda:InvokeFunction', 'write'],
    ['sqs:ReceiveMessage', 'sqs:ReceiveMessage', 'write'],
    ['sts:GetSessionToken', 'sts:GetSessionToken', 'write'],
    ['states:GetActivityTask', 'states:GetActivityTask', 'write'],
    ['lambda:GetCodeSigningConfig', 'lambda:GetCodeSigningConfig', 'read'],
    ['secretsmanager:GetSecretValue', 'secretsmanager:GetSecretValue', 'write'],
  ])('%s requires IAM action %s and has effect %s', (action, expectedIamAction, effect) => {
    const { tool, requirement } = compileAwsTool({ action });
    expect(requirement.permissions).toEqual([{ kind: 'iam', actions: [expectedIamAction], resources: ['*'] }]);
    expect(tool.effect).toBe(effect);
  });

  test('generates parameters without pagination or fixed members', () => {
    const { parameters } = compileAwsTool({ action: 'guardduty:ListFindings', fixed: { DetectorId: 'd' } }).tool;
    expect(Object.keys(parameters.properties)).toEqual(['FindingCriteria', 'SortCriteria']);
    expect(compileAwsTool({ action: 'guardduty:ArchiveFindings' }).tool.parameters.required).toEqual([
      'DetectorId',
      'FindingIds',
    ]);
  });

  test('limits the parameter schema of a very large request type', () => {
    expect(JSON.stringify(compileAwsTool({ action: 'securityhub:GetFindings' }).tool.parameters).length).toBeLessThan(
      4100,
    );
  });

  test("resolves the SDK client from the project's node_modules first", () => {
    const root = 'node_modules/@aws-sdk/client-cloudwatch-logs';
    const { requirement } = compileAwsTool(
      { action: 'logs:FilterLogEvents' },
      {
        [`${root}/package.json`]: { main: 'index.js' },
        [`${root}/index.js`]: 'exports.FilterLogEventsCommand = class { schema = [9, "", "", 0, "unit", "unit"] };',
        [`${root}/dist-es/commands/FilterLogEventsCommand.js`]: '',
        [`${root}/dist-es/endpoint/EndpointParameters.js`]: 'defaultSigningName: "logs",',
      },
    );
    expect(requirement.permissions[0].actions).toEqual(['logs:FilterLogEvents']);
  });

  test.each([
    [{ action: 'ec2:DescribeInstance' }, /Did you mean ec2:DescribeInstances\?/],
    [{ action: 'gaurdduty:ListFindings' }, /mean guardduty/],
    [{ action: 'config:DescribeConfigRules' }, /npm install @aws-sdk\/client-config-service/],
    [{ action: 'ec2:Describe*' }, /not one AWS action/],
    [{ action: 's3:SelectObjectContent' }, /uses an event stream/],
    [{ action: 'sns:Publish', fixed: { topicArn: 'x' } }, /Did you mean TopicArn\?/],
    [{ action: 'sns:Publish', parameters: { type: 'object', properties: {} } }, /requires Message/],
    [{ action: 'sns:Publish', role: '{{input.role}}' }, /Only its account ID may be a reference/],
    [{ action: 'sns:Publish', role: 'arn:aws:iam::123456789012:role/{{input.role}}' }, /Only its account ID/],
    [{ action: 'sns:Publish', region: 'Ireland' }, /not an AWS region/],
    [{ action: 'sns:Publish', select: 'a[' }, /JMESPath/],
  ])('rejects %j', (toolOptions, expected) => {
    expect(getCompileErrorMessage({ type: 'aws', ...toolOptions })).toMatch(expected);
  });
});
