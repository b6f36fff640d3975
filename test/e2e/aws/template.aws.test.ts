// Tests the constraints that CloudFormation and the services validate at deployment, and synth does not.

import { beforeAll, describe, expect, test } from '@jest/globals';
import aslValidator from 'asl-validator';
import { matchesPattern } from '../../../lib/triggers/pattern.ts';
import { MODEL } from '../../support/agent.ts';
import { ACCOUNT, REGION } from '../../support/template.ts';
import { synthesizeApp } from './support/assembly.ts';
import { evaluatePermission, listRolePolicies } from './support/iam.ts';

const LONGEST_AGENT_NAME = 'a'.repeat(48);
const LONG_STEP_PREFIX = 's'.repeat(47);
const createRange = (length) => Array.from({ length }, (_, index) => index);
const createCodeTool = (index) => ({
  type: 'code',
  file: './tool.mjs',
  env: { KEY: { secret: `team/service-${index}/api-key` } },
});
const createCalculatorStep = (id, overrides) => ({
  id,
  tool: { type: 'calculator' },
  input: { expression: '1' },
  ...overrides,
});

/** Every name has its maximum length, and one agent has more grants than fit in an inline policy. */
const files = {
  'tool.mjs': 'export const handler = () => 1;',
  [`${LONGEST_AGENT_NAME}.json`]: {
    model: MODEL,
    task: 'Go.',
    triggers: [{ type: 'guardduty' }, { type: 'securityhub' }, { type: 'schedule', rate: '1h' }],
    tools: Object.fromEntries(createRange(60).map((index) => [`${'t'.repeat(62)}${index}`, createCodeTool(index)])),
  },
  'quick.json': { model: MODEL, task: 'Go.', mode: 'express' },
  'flow.json': {
    steps: [
      {
        id: `${LONG_STEP_PREFIX}a`,
        agent: 'quick',
        retry: { maxTries: 2 },
        onError: { steps: [createCalculatorStep('recover')] },
      },
      {
        id: `${LONG_STEP_PREFIX}b`,
        forEach: [1, 2],
        steps: [{ switch: '{{item}}', cases: { 1: [createCalculatorStep(`${LONG_STEP_PREFIX}c`)] } }],
      },
    ],
  },
};

const stack = {};
beforeAll(async () => {
  const assembly = await synthesizeApp(files, {
    stackName: 'S'.repeat(128),
    props: "encryptionKey: new cdk.aws_kms.Key(stack, 'Key'), vpc: new cdk.aws_ec2.Vpc(stack, 'Vpc')",
    extraSource: `const task = agents.agents.flow.asTask();
      const definitionBody = cdk.aws_stepfunctions.DefinitionBody.fromChainable(task);
      new cdk.aws_stepfunctions.StateMachine(stack, 'Own', { stateMachineName: 'users-own', definitionBody });`,
  });
  Object.assign(stack, assembly);
}, 240_000);

const listStepagentStateMachines = () => [LONGEST_AGENT_NAME, 'quick', 'flow'].map(stack.getMachine);
const listStates = ({ States }) =>
  Object.entries(States).flatMap((entry) => [
    entry,
    ...(entry[1].ItemProcessor ? listStates(entry[1].ItemProcessor) : []),
  ]);
const getJsonLength = (value) => JSON.stringify(value).length;

describe('quotas', () => {
  test.each([
    ['Lambda::Function', 'FunctionName', /^[\w-]{1,64}$/],
    ['StepFunctions::StateMachine', 'StateMachineName', /^[\w-]{1,80}$/],
    ['Events::Rule', 'Name', /^[\w.-]{1,64}$/],
    ['IAM::Policy', 'PolicyName', /^[\w+=,.@-]{1,128}$/],
  ])('each %s has a valid %s', (type, property, namePattern) => {
    const names = stack.listResourcesByType(type).flatMap(({ properties }) => properties[property] ?? []);
    expect(names.length).toBeGreaterThan(1);
    expect(names.filter((name) => !namePattern.test(name))).toEqual([]);
    if (type !== 'IAM::Policy') expect(new Set(names).size).toBe(names.length);
  });

  test("each role's policies are within the IAM quotas", () => {
    for (const { arn } of stack.listResourcesByType('IAM::Role')) {
      const listPolicySizes = (kind) =>
        listRolePolicies(stack, arn).flatMap(({ type, properties }) =>
          type === kind ? getJsonLength(properties.PolicyDocument) : [],
        );
      expect(listPolicySizes('AWS::IAM::Policy').reduce((total, size) => total + size, 0)).toBeLessThanOrEqual(10_240);
      expect(Math.max(0, ...listPolicySizes('AWS::IAM::ManagedPolicy'))).toBeLessThanOrEqual(6144);
      expect(listPolicySizes('AWS::IAM::ManagedPolicy').length).toBeLessThanOrEqual(10);
    }
  });

  test('each function and each template is within its quotas', () => {
    for (const { properties } of stack.listResourcesByType('Lambda::Function')) {
      expect(properties.Timeout).toBeLessThanOrEqual(900);
      expect(properties.Layers?.length ?? 0).toBeLessThanOrEqual(5);
      expect(getJsonLength(properties.Environment ?? {})).toBeLessThan(4096);
    }
    for (const template of new Set(stack.resources.map((resource) => resource.template))) {
      expect(getJsonLength(template)).toBeLessThan(1_000_000);
      expect(Object.keys(template.Parameters).length).toBeLessThanOrEqual(200);
    }
  });
});

test("functions and state machines are created after their roles' policies, which Lambda checks when it attaches to a VPC", () => {
  for (const { name, properties, dependsOn } of [
    ...stack.listResourcesByType('Lambda::Function'),
    ...listStepagentStateMachines(),
  ]) {
    const attachedPolicies = listRolePolicies(stack, properties.Role ?? properties.RoleArn).filter(
      (policy) => policy.properties.Roles,
    );
    expect([name, dependsOn]).toEqual([name, expect.arrayContaining(attachedPolicies.map((policy) => policy.name))]);
  }
});

test('ec2:CreateNetworkInterface is allowed for the Lambda service, and denied for function code', async () => {
  const thinkFunction = stack.getFunction('Think', 'quick');
  const resource = `arn:aws:ec2:${REGION}:${ACCOUNT}:network-interface/eni-1`;
  const request = { action: 'ec2:CreateNetworkInterface', resource };
  expect(thinkFunction.properties.VpcConfig.SubnetIds).toEqual(Array(2).fill(expect.stringContaining('private')));
  expect(await evaluatePermission(stack, thinkFunction, request)).toBe('Allowed');
  const context = { 'lambda:SourceFunctionArn': thinkFunction.arn };
  expect(await evaluatePermission(stack, thinkFunction, { ...request, context })).toBe('ExplicitlyDenied');
});

describe('state machines', () => {
  test('each has valid ASL, unique state names of at most 80 characters, and permission to invoke its functions', async () => {
    for (const stateMachine of listStepagentStateMachines()) {
      const definition = JSON.parse(stateMachine.properties.DefinitionString);
      expect(aslValidator(definition).errorsText()).toBe('');
      const names = listStates(definition).map(([name]) => name);
      expect(new Set(names.filter((name) => name.length <= 80)).size).toBe(names.length);
      for (const [, { Resource, Parameters }] of listStates(definition).filter(([, { Type }]) => Type === 'Task')) {
        const resource = Parameters?.FunctionName ?? Resource;
        expect(await evaluatePermission(stack, stateMachine, { action: 'lambda:InvokeFunction', resource })).toBe(
          'Allowed',
        );
      }
    }
  });

  test('an Express state machine has no waitForTaskToken or .sync task', () => {
    const { StateMachineType, DefinitionString } = stack.getMachine('quick').properties;
    expect(StateMachineType).toBe('EXPRESS');
    expect(DefinitionString).not.toMatch(/waitForTaskToken|\.sync/);
  });

  test.each([
    [{ status: 'ABORTED' }, true],
    [{ status: 'TIMED_OUT' }, true],
    [{ status: 'FAILED', error: 'States.Runtime' }, true],
    // Step Functions omits `error` if a state machine has a customer managed key.
    [{ status: 'FAILED' }, true],
    [{ status: 'FAILED', error: null }, true],
    [{ status: 'FAILED', error: 'Stepagent.Failed' }, false],
    [{ status: 'SUCCEEDED' }, false],
    [{ status: 'ABORTED', stateMachineArn: `arn:aws:states:${REGION}:${ACCOUNT}:stateMachine:users-own` }, false],
  ])('an execution status event with detail %j triggers reconciliation: %s', (detail, expected) => {
    const { EventPattern } = stack
      .listResourcesByType('Events::Rule')
      .find(({ id }) => id.includes('ExecutionDied')).properties;
    const event = {
      source: 'aws.states',
      'detail-type': 'Step Functions Execution Status Change',
      detail: { stateMachineArn: stack.getMachine('flow').arn, ...detail },
    };
    expect(matchesPattern(EventPattern, event)).toBe(expected);
  });
});

describe('a customer managed key', () => {
  const isAllowed = async (caller, action, context) =>
    (await evaluatePermission(stack, caller, {
      action,
      resource: stack.listResourcesByType('KMS::Key')[0].arn,
      context,
    })) === 'Allowed';
  const createViaContext = (service) => ({ 'kms:ViaService': `${service}.${REGION}.amazonaws.com` });

  test.each([
    ['dynamodb', 'kms:Decrypt'],
    ['s3', 'kms:Decrypt'],
    ['s3', 'kms:GenerateDataKey'],
  ])('is usable by Stepagent functions through %s for %s, and not by user code', async (service, action) => {
    for (const caller of stack.listResourcesByType('Lambda::Function')) {
      expect([caller.id, await isAllowed(caller, action, createViaContext(service))]).toEqual([
        caller.id,
        !caller.id.includes('Code'),
      ]);
    }
  });

  test('is usable by every function for its logs, and by the trigger function for its queue', async () => {
    for (const caller of stack.listResourcesByType('Lambda::Function')) {
      expect([caller.id, await isAllowed(caller, 'kms:GenerateDataKey', createViaContext('logs'))]).toEqual([
        caller.id,
        true,
      ]);
    }
    expect(await isAllowed(stack.getFunction('Trigger'), 'kms:Decrypt', createViaContext('sqs'))).toBe(true);
  });

  /** The simulator ignores an encryption context, so these grants are inspected instead of simulated. */
  const listKeyGrants = (stateMachine) =>
    listRolePolicies(stack, stateMachine.properties.RoleArn)
      .flatMap(({ properties }) => properties.PolicyDocument.Statement)
      .filter(({ Resource }) => Resource === stack.listResourcesByType('KMS::Key')[0].arn);
  const createKeyCondition = ({ arn }) => ({
    StringEquals: { 'kms:EncryptionContext:aws:states:stateMachineArn': arn },
  });

  test('is usable by each state machine for its own history', () => {
    for (const stateMachine of listStepagentStateMachines()) {
      expect(listKeyGrants(stateMachine)).toMatchObject([
        { Action: ['kms:Decrypt', 'kms:GenerateDataKey'], Condition: createKeyCondition(stateMachine) },
      ]);
    }
  });

  test("lets a user's state machine decrypt the result of only the state machine that it calls", () => {
    expect(listKeyGrants(stack.getMachine('own'))).toMatchObject([
      { Action: 'kms:Decrypt', Condition: createKeyCondition(stack.getMachine('flow')) },
    ]);
  });
});

test('a secret name that contains a wildcard fails synthesis', async () => {
  const tools = { tool: { type: 'code', file: './tool.mjs', env: { KEY: { secret: 'team/*' } } } };
  const synthesisPromise = synthesizeApp({
    'tool.mjs': files['tool.mjs'],
    'wide.json': { model: MODEL, task: 'Go.', tools },
  });
  await expect(synthesisPromise).rejects.toThrow('"team/*" is not the name of a secret');
});
