import { expect, test } from '@jest/globals';
import { getModelRequirements } from '../../../lib/models/requirements.ts';

const buildProjectArn = (region) => `arn:\${AWS::Partition}:bedrock:${region}:\${AWS::AccountId}:project/default`;
const DEFAULT_PROJECT_ARN = buildProjectArn(`\${AWS::Region}`);

test.each([
  ['us.openai.gpt-5.6-luna', [DEFAULT_PROJECT_ARN]],
  ['global.xai.grok-4.6', [DEFAULT_PROJECT_ARN]],
  ['arn:aws:bedrock:us-west-2:111122223333:inference-profile/us.openai.gpt-6-luna', [buildProjectArn('us-west-2')]],
  ['openai.gpt-oss-120b-1:0', []],
  ['us.anthropic.claude-sonnet-5', []],
])('the IAM requirement of %s includes the project ARNs %j', (name, expected) => {
  const [{ resources }] = getModelRequirements({ provider: 'bedrock', name });
  expect(resources.filter((arn) => arn.includes(':project/'))).toEqual(expected);
});
