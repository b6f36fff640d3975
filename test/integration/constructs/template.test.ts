import { beforeAll, describe, expect, test } from '@jest/globals';
import { App, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { JsonPath } from 'aws-cdk-lib/aws-stepfunctions';
import { Agents } from '../../../lib/constructs/index.ts';
import { MODEL } from '../../support/agent.ts';
import { createTempDirectory } from '../../support/files.ts';
import { listResources } from '../../support/template.ts';

const NULL_PATTERN = { detail: { errorCode: [null], count: [{ numeric: ['>', 1] }] } };
const READ_PATTERNS = [
  { detail: { eventName: ['GetSecretValue'] } },
  { 'detail.eventName': [{ prefix: 'List' }] },
  { $or: [{ source: ['app'] }, { detail: { eventName: ['AssumeRole'] } }] },
  { source: ['aws.kms'], detail: { readOnly: [true] } },
];
const OTHER_PATTERNS = [NULL_PATTERN, { source: ['aws.kms'] }, { detail: { readOnly: [false] } }];
const ORIGINS = ['https://a.example.com', 'https://b.example.com'];

function synthesizeStack(agentCount, props = {}) {
  const triggers = [...READ_PATTERNS, ...OTHER_PATTERNS].map((pattern) => ({ type: 'eventbridge', pattern }));
  const files = Array.from({ length: agentCount }, (_, index) => [
    `agent${index}.json`,
    { model: MODEL, task: 'Go.', triggers },
  ]);
  const stack = new Stack(new App({ outdir: createTempDirectory() }), 'Test');
  const { agents, backend } = new Agents(stack, 'Agents', {
    path: createTempDirectory(Object.fromEntries(files)),
    ...props,
  });
  const templates = [stack, ...Object.values(agents).map(Stack.of)].map((memberStack) =>
    Template.fromStack(memberStack).toJSON(),
  );
  const findResources = (type) => templates.flatMap((template) => listResources(template, `AWS::${type}`));
  return { stack, agents, backend, templates, findResources };
}

const createAuth = (corsOrigins) => ({ jwt: { issuer: 'https://login.example.com/', audience: 'api' }, corsOrigins });
const listAllowedOrigins = ({ findResources }) =>
  findResources('ApiGateway::GatewayResponse').map(
    ({ Properties }) => Properties.ResponseParameters['gatewayresponse.header.Access-Control-Allow-Origin'],
  );

describe('a stack of 7 agents', () => {
  const fixture = {};
  beforeAll(() => Object.assign(fixture, synthesizeStack(7)));
  const findRule = (pattern) =>
    fixture.findResources('Events::Rule').find(({ Properties }) => Properties.EventPattern === JSON.stringify(pattern));

  test('deploys at most 3 nested stacks concurrently', () => {
    const stacks = fixture.findResources('CloudFormation::Stack');
    const ids = stacks.map(({ id }) => id);
    const predecessors = stacks.map(({ DependsOn = [] }) => DependsOn.filter((id) => ids.includes(id)));
    expect(predecessors).toEqual([[], [], [], ...ids.slice(0, 4).map((id) => [id])]);
  });

  test('delivers no event before the state machines exist', () => {
    const consumer = fixture.findResources('Lambda::Function').find(({ id }) => id.startsWith('AgentsTriggers'));
    const stackIds = fixture.findResources('CloudFormation::Stack').map(({ id }) => id);
    expect(consumer.DependsOn).toEqual(expect.arrayContaining(stackIds));
  });

  test('gives each layer a unique name with the deployment prefix', () => {
    const names = fixture.findResources('Lambda::LayerVersion').map(({ Properties }) => Properties.LayerName);
    expect(new Set(names).size).toBe(9);
    for (const name of names) expect(name).toMatch(new RegExp(`^${fixture.backend.namePrefix}-[\\w-]{1,100}$`));
  });

  test('synthesizes no null value, even if an event pattern contains null', () => {
    const nullKeys = [];
    JSON.stringify(fixture.templates, (key, value) => (value === null ? nullKeys.push(key) : value));
    expect(nullKeys).toEqual([]);
    expect(findRule(NULL_PATTERN)).toBeDefined();
  });

  test('preserves null values in the input and context of asTask()', () => {
    const input = { a: null, list: [null, { b: null }], path: JsonPath.stringAt('$.path') };
    const resolveInput = (id, props) =>
      JSON.parse(
        fixture.stack.resolve(
          fixture.stack.toJsonString(fixture.agents.agent0.asTask(id, props).toStateJson().Parameters.Input),
        ),
      );
    expect(resolveInput('Nested', { input, context: { tenant: null } })).toEqual({
      input: { a: null, list: [null, { b: null }], 'path.$': '$.path' },
      context: { tenant: null },
    });
    expect(resolveInput('Whole', { input: null })).toEqual({ input: null });
  });

  test.each(READ_PATTERNS)('receives read-only CloudTrail events for %j', (pattern) => {
    expect(findRule(pattern).Properties.State).toBe('ENABLED_WITH_ALL_CLOUDTRAIL_MANAGEMENT_EVENTS');
  });

  test.each(OTHER_PATTERNS)('does not receive read-only CloudTrail events for %j', (pattern) => {
    expect(findRule(pattern).Properties.State).toBe('ENABLED');
  });

  test('retries a throttled trigger function for 4 hours before it dead-letters a message', () => {
    const { RedrivePolicy, VisibilityTimeout } = fixture.findResources('SQS::Queue').at(-1).Properties;
    expect(RedrivePolicy.maxReceiveCount * VisibilityTimeout).toBe(4 * 3600);
  });

  test('retains data, logs and dead letters, except when their creation is rolled back', () => {
    const deadLetterQueue = fixture.findResources('SQS::Queue').find(({ id }) => id.includes('DeadLetters'));
    for (const resource of [
      ...['DynamoDB::Table', 'S3::Bucket', 'Logs::LogGroup'].flatMap(fixture.findResources),
      deadLetterQueue,
    ])
      expect(resource).toMatchObject({ DeletionPolicy: 'RetainExceptOnCreate', UpdateReplacePolicy: 'Retain' });
  });

  test('sets no Access-Control-Allow-Origin header on gateway responses', () => {
    expect(listAllowedOrigins(fixture)).toEqual([undefined, undefined]);
  });
});

test.each([
  [ORIGINS.slice(0, 1), `'${ORIGINS[0]}'`],
  [ORIGINS, "'*'"],
])('with corsOrigins %j, gateway errors allow %s', (corsOrigins, expectedOrigin) => {
  expect(listAllowedOrigins(synthesizeStack(1, { auth: createAuth(corsOrigins) }))).toEqual([
    expectedOrigin,
    expectedOrigin,
  ]);
});

test('deploymentConcurrency sets the number of nested stacks that deploy concurrently', () => {
  const stacks = synthesizeStack(2, { deploymentConcurrency: 1 }).findResources('CloudFormation::Stack');
  expect(stacks[1].DependsOn).toContain(stacks[0].id);
  expect(() => synthesizeStack(1, { deploymentConcurrency: 0 })).toThrow('deploymentConcurrency is 0');
});

test('grantRun to the role of an agent that deploys earlier forms no dependency cycle', () => {
  const stack = new Stack(new App({ outdir: createTempDirectory() }), 'Test');
  const definition = { model: MODEL, task: 'Go.' };
  const path = createTempDirectory({ 'first.json': definition, 'second.json': definition });
  const { agents, backend } = new Agents(stack, 'Agents', { path, deploymentConcurrency: 1 });
  agents.second.grantRun(agents.first.toolRole);
  // Template.fromStack throws on a cycle.
  Template.fromStack(stack);
  const policies = listResources(Template.fromStack(Stack.of(agents.first)).toJSON(), 'AWS::IAM::Policy');
  expect(JSON.stringify(policies)).toContain(`:stateMachine:${backend.namePrefix}-second`);
});
