import { expect, test } from '@jest/globals';
import { App, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { Agent } from '../../../lib/constructs/index.ts';
import { buildMachineArn } from '../../../lib/runtime/aws/arns.ts';
import { CLEANUP_TAG } from '../../../lib/runtime/aws/settings.ts';
import { MODEL } from '../../support/agent.ts';
import { createTempDirectory } from '../../support/files.ts';
import { identifyResource, listResources, listRoleStatements, resolveIntrinsics } from '../../support/template.ts';

function synthesizeAgent(definition) {
  const stack = new Stack(new App({ outdir: createTempDirectory() }), 'Test');
  new Agent(stack, 'Triage', { definition: { name: 'triage', model: MODEL, task: 'Go.', ...definition } });
  const template = Template.fromStack(stack).toJSON();
  return { template, machine: listResources(template, 'AWS::StepFunctions::StateMachine')[0] };
}

const code = {
  type: 'code',
  file: `${createTempDirectory({ 'tool.mjs': 'export const handler = () => 1;' })}/tool.mjs`,
};
const stacks = {
  standard: synthesizeAgent({ tools: { code }, triggers: [{ type: 'guardduty' }] }),
  express: synthesizeAgent({ tools: { code: { ...code, effect: 'read' } }, mode: 'express' }),
};

test('the resources that contain data or executions keep the logical ids and the name of version 0.1', () => {
  const { template, machine } = stacks.standard;
  const types = ['DynamoDB::Table', 'S3::Bucket', 'SQS::Queue', 'StepFunctions::StateMachine'];
  expect(types.flatMap((type) => listResources(template, `AWS::${type}`).map(({ id }) => id))).toEqual([
    'TriageBackendTable73EA538D',
    'TriageBackendBucket52938D31',
    'TriageTriggersDeadLetters637008E9',
    'TriageTriggersQueue3CD1B211',
    'TriageMachine3BA119BD',
  ]);
  expect(machine.Properties.StateMachineName).toBe('Test-ba36464b-triage');
});

test('a change of mode changes the name of the state machine, and not its length', () => {
  const [standardName, expressName] = Object.values(stacks).map(({ machine }) => machine.Properties.StateMachineName);
  expect(expressName).not.toBe(standardName);
  expect(expressName).toHaveLength(standardName.length);
});

test.each(['standard', 'express'])(
  'runtime functions may start the %s state machine, and tool code may not',
  (mode) => {
    const { template, machine } = stacks[mode];
    const { arn } = identifyResource(machine.id, template);
    const [{ Properties }] = listResources(template, 'AWS::Lambda::Function');
    const prefix = resolveIntrinsics(Properties.Environment.Variables.STEPAGENT_MACHINE_PREFIX, template);
    expect(buildMachineArn(prefix, 'triage', mode)).toBe(arn);
    const findStatement = (role, action) =>
      listRoleStatements(template, role).find(({ Action }) => Action.includes(action));
    const Resource = expect.arrayContaining([arn.replace(/triage$/, '*')]);
    expect(findStatement('SweepRole', 'states:StartExecution')).toMatchObject({ Effect: 'Allow', Resource });
    expect(findStatement('CodecodeRole', 'states:*')).toMatchObject({ Effect: 'Deny', Resource });
  },
);

test.each(['standard', 'express'])('the %s state machine has a cleanup resource and the cleanup tag', (mode) => {
  const { template, machine } = stacks[mode];
  expect(listResources(template, 'Custom::StepagentMachineCleanup')).toMatchObject([
    { Properties: { StateMachineArn: { Ref: machine.id } } },
  ]);
  expect(machine.Properties.Tags).toEqual([{ Key: CLEANUP_TAG, Value: 'true' }]);
});
