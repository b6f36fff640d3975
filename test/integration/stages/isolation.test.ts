import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, jest, test } from '@jest/globals';
import { App, Stack } from 'aws-cdk-lib';
import { Agent, Agents, Backend } from '../../../lib/constructs/index.ts';
import { MODEL } from '../../support/agent.ts';
import { createTempDirectory } from '../../support/files.ts';
import { resolveIntrinsics } from '../../support/template.ts';

const directory = createTempDirectory({
  'package.json': {},
  'stepagent.yaml': {
    stages: { staging: { secretPrefix: 'staging/', dryRun: true }, production: { secretPrefix: 'production/' } },
  },
  'agents/respond.yaml': {
    model: 'openai/gpt-5',
    task: 'Respond.',
    triggers: [
      { type: 'eventbridge', pattern: { source: ['stepagent'] } },
      { type: 'schedule', rate: '1h' },
      { type: 'webhook', verify: { token: { secret: 'hook' } } },
    ],
    tools: {
      describe: { type: 'aws', action: 'ec2:DescribeInstances' },
      isolate: { type: 'aws', action: 'ec2:ModifyInstanceAttribute', resources: ['*'] },
      ticket: { type: 'http', method: 'POST', url: { secret: 'tickets' } },
      report: { type: 'http', method: 'POST', url: { secret: 'chat' }, dryRun: false },
    },
  },
  'other/listener.yaml': { model: MODEL, task: 'Listen.' },
});
const createApp = () => new App({ outdir: createTempDirectory() });

/** Synthesizes `stages` in one app as the project template does, and returns each stage's templates. */
function synthesizeStages(stages) {
  const app = createApp();
  for (const stage of stages)
    new Agents(new Stack(app, `Stepagent-${stage}`), 'Agents', { path: join(directory, 'agents'), stage });
  app.synth();
  return stages.map((stage) =>
    readdirSync(app.outdir)
      .filter((name) => new RegExp(`^Stepagent-?${stage}.*template\\.json$`).test(name))
      .map((name) => ({ ...JSON.parse(readFileSync(join(app.outdir, name), 'utf8')), label: `${stage}-` })),
  );
}

/** Lists the physical names, exports, metric dimensions, name prefixes and IAM resources of `templates`. */
function listIdentifiers(templates) {
  return templates.flatMap((template) => {
    const resources = resolveIntrinsics(Object.values(template.Resources), template);
    const identifiers = Object.values(template.Outputs ?? {}).flatMap(({ Export }) => Export?.Name ?? []);
    for (const { Type, Properties = {} } of resources) {
      const { Dimensions = [], Environment, PolicyDocument, EventPattern, DashboardBody = '' } = Properties;
      // An inline policy's name is local to its role, and an API stage's to its API.
      const names = Object.entries(Properties).filter(([key]) => /^(?!Policy|Stage|Metric).*Name$/.test(key));
      const statements = (PolicyDocument?.Statement ?? []).filter(({ Effect }) => Effect === 'Allow');
      identifiers.push(
        ...names.map(([, name]) => name),
        ...Dimensions.map(({ Value }) => Value),
        ...[...DashboardBody.matchAll(/"service","([^"]+)"/g)].map(([, service]) => service),
        ...Object.values(Environment?.Variables ?? {}).filter((value) => value !== '/opt'),
        ...statements.flatMap(({ Resource }) => Resource),
        ...(EventPattern?.detail?.stateMachineArn ?? []).map(({ prefix }) => prefix),
        ...(Type === 'AWS::Scheduler::Schedule' ? [Properties.Target.Arn] : []),
      );
    }
    return identifiers;
  });
}

const fixture = {};
beforeAll(() => {
  fixture.oneApp = synthesizeStages(['staging', 'production']);
  fixture.twoApps = [...synthesizeStages(['staging']), fixture.oneApp[1]];
});

test.each(['oneApp', 'twoApps'])('two stages in %s have only the default event bus and wildcards in common', (key) => {
  const [staging, production] = fixture[key].map((templates) => new Set(listIdentifiers(templates)));
  expect(staging.size).toBeGreaterThan(30);
  expect([...staging].filter((identifier) => production.has(identifier)).sort()).toEqual([
    '*',
    'arn:aws:events:us-east-1:111122223333:event-bus/default',
  ]);
});

test('each role reads only prefixed secrets, and a shadow stage has no access for the writes that it records', () => {
  const [staging, production] = fixture.oneApp.map((templates) => JSON.stringify(templates));
  const listSecretNames = (text) => [...new Set(text.match(/(?<=:secret:)[^"]+(?=-\?{6})/g))].sort();
  expect(listSecretNames(staging)).toEqual(['staging/chat', 'staging/hook', 'staging/openai-api-key']);
  expect(listSecretNames(production)).toEqual(
    ['chat', 'hook', 'openai-api-key', 'tickets'].map((name) => `production/${name}`),
  );
  expect(staging).toContain('ec2:DescribeInstances');
  expect(staging).not.toContain('ec2:ModifyInstanceAttribute');
  expect(production).toContain('ec2:ModifyInstanceAttribute');
});

test('within one stack, a backend accepts run events only from its own stage', () => {
  const stack = new Stack(createApp(), 'Shared');
  const [firstStagingBackend, secondStagingBackend, productionBackend] = ['staging', 'staging', 'production'].map(
    (stage, index) => new Backend(stack, `Backend${index}`, { stage }),
  );
  expect(firstStagingBackend.findPeers().map(({ namePrefix }) => namePrefix)).toEqual([
    secondStagingBackend.namePrefix,
  ]);
  expect(productionBackend.findPeers()).toHaveLength(0);
  const file = join(directory, 'other/listener.yaml');
  expect(() => new Agent(stack, 'Agent', { file, backend: firstStagingBackend, stage: 'production' })).toThrow(
    'cannot share',
  );
});

test('an app that ignores STEPAGENT_STAGE is rejected, so that it cannot deploy production instead', () => {
  const replacedEnv = jest.replaceProperty(process, 'env', { ...process.env, STEPAGENT_STAGE: 'staging' });
  try {
    const stack = new Stack(createApp(), 'Stepagent');
    expect(() => new Agents(stack, 'Agents', { path: join(directory, 'other') })).toThrow('"stage" prop is not set');
  } finally {
    replacedEnv.restore();
  }
});

test('a stage that only .env selects is rejected, so that it cannot deploy production instead', () => {
  const workingDirectory = process.cwd();
  process.chdir(createTempDirectory({ '.env': 'STEPAGENT_STAGE=staging\n' }));
  try {
    const stack = new Stack(createApp(), 'Stepagent');
    expect(() => new Agents(stack, 'Agents', { path: join(directory, 'other'), stage: undefined })).toThrow(
      'the CDK does not read .env',
    );
  } finally {
    process.chdir(workingDirectory);
  }
});
