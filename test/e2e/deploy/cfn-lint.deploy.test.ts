import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { beforeAll, expect, jest, test } from '@jest/globals';
import { compilePath } from '../../../lib/compiler/index.ts';
import { buildMemberRoleTemplate } from '../../../lib/tools/aws/member-role.ts';
import { REPOSITORY_ROOT, spawnProcess } from '../../support/cli.ts';
import { getPythonEnvironment, getToolPath, REGION } from './support/ministack.ts';
import { Project } from './support/project.ts';

jest.setTimeout(600_000);
Object.assign(process.env, getPythonEnvironment());

const APP_SOURCE = `
  import cdk from 'aws-cdk-lib';
  import { Agents } from 'stepagent/cdk';
  const app = new cdk.App();
  new Agents(new cdk.Stack(app, 'Defaults'), 'Agents', { path: 'agents' });
  const stack = new cdk.Stack(app, 'Options');
  new Agents(stack, 'Agents', {
    path: 'agents',
    vpc: new cdk.aws_ec2.Vpc(stack, 'Vpc'),
    encryptionKey: new cdk.aws_kms.Key(stack, 'Key'),
    alarmTopic: new cdk.aws_sns.Topic(stack, 'Alarms'),
    auth: { jwt: { issuer: 'https://issuer.test', audience: 'agents' }, corsOrigins: ['https://app.test'] },
  });`;

const project = new Project();

beforeAll(async () => {
  await project.initialize('current', 'stack');
  const triggers = [
    { type: 'schedule', rate: '1h', input: { detail: {} } },
    { type: 'eventbridge', pattern: { detail: { eventName: ['GetObject'], errorCode: [null] } } },
    { type: 'webhook', verify: { token: { secret: 'webhook-token' } } },
  ];
  project.updateAgent('forwarded-triage', { mode: 'express', triggers }, 'guardduty-triage');
  writeFileSync(project.getPath('app.mjs'), APP_SOURCE);
  // The app runs without the CDK CLI, which would look for AWS credentials.
  const { context } = JSON.parse(readFileSync(project.getPath('cdk.json'), 'utf8'));
  const env = { CDK_OUTDIR: 'cdk.out', CDK_CONTEXT_JSON: JSON.stringify(context) };
  expect(await spawnProcess(process.execPath, ['app.mjs'], { cwd: project.directory, env })).toMatchObject({ code: 0 });
});

test.each(['Defaults', 'Options'])('cfn-lint accepts the stack %s and its nested stacks', async (stackName) => {
  const cwd = project.getPath('cdk.out');
  const templates = readdirSync(cwd).filter((name) => name.startsWith(stackName) && name.endsWith('.template.json'));
  expect(templates).toHaveLength(5);

  // W3005 reports redundant DependsOn entries, which CDK generates for every function.
  const args = ['--ignore-checks', 'W3005', '--format', 'parseable', '--regions', REGION, '--template', ...templates];
  const { code, stdout, stderr } = await spawnProcess(getToolPath('cfn-lint/bin/cfn-lint'), args, { cwd });
  expect({ code, output: (stdout + stderr).trim() }).toEqual({ code: 0, output: '' });
});

test('cfn-lint accepts the member roles of the account-investigation example', async () => {
  const [{ manifest }] = compilePath(`${REPOSITORY_ROOT}/examples/account-investigation/agents`);
  const path = project.getPath('member-role.json');
  writeFileSync(path, JSON.stringify(buildMemberRoleTemplate(manifest.tools)));
  const { code, stdout } = await spawnProcess(getToolPath('cfn-lint/bin/cfn-lint'), [path], { cwd: project.directory });
  expect({ code, stdout: stdout.trim() }).toEqual({ code: 0, stdout: '' });
});
