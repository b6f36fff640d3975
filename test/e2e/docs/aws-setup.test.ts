import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { REPOSITORY_ROOT } from '../../support/cli.ts';

const ENDPOINT_NAMES = {
  'bedrock-agent-runtime': 'Bedrock Agent Runtime',
  'bedrock-runtime': 'Bedrock Runtime',
  dynamodb: 'DynamoDB',
  eventbridge: 'EventBridge',
  lambda: 'Lambda',
  s3: 'S3',
  'secrets-manager': 'Secrets Manager',
  sfn: 'Step Functions',
  sns: 'SNS',
  sts: 'STS',
};

const readFile = (path) => readFileSync(join(REPOSITORY_ROOT, path), 'utf8');

test('the VPC section of the deployment guide lists an endpoint for each SDK client that the functions use', () => {
  const sources = globSync(['lambdas/**/*.ts', 'lib/{runtime/aws,engine,io,models,tools}/**/*.ts'], {
    cwd: REPOSITORY_ROOT,
  });
  const clients = new Set(sources.flatMap((path) => readFile(path).match(/(?<=@aws-sdk\/client-)[\w-]+/g) ?? []));
  expect([...clients].sort()).toEqual(Object.keys(ENDPOINT_NAMES));
  const [section] = /^### VPC\n[^#]*/m.exec(readFile('docs/guides/deployment.md'));
  for (const name of Object.values(ENDPOINT_NAMES)) expect(section).toContain(name);
});

test('the triggers guide states that a rule is regional', () => {
  expect(readFile('docs/guides/triggers.md')).toMatch(/receives only the events of its own account and Region/);
});
