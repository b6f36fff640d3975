// Deploys to the account of your AWS credentials and calls a real model, both of which incur charges.
import { STS } from '@aws-sdk/client-sts';
import { describe, jest } from '@jest/globals';
import { defineLifeCycleTests } from '../deploy/support/life-cycle.ts';

if (process.env.STEPAGENT_LIVE !== '1') {
  throw new Error(
    'This test deploys a stack to your AWS account and incurs model charges. To allow that, set STEPAGENT_LIVE=1.',
  );
}

const sts = new STS();
await sts.getCallerIdentity().catch((error) => {
  throw new Error(
    `This test requires AWS credentials and a region. Set AWS_PROFILE and AWS_REGION. (${error.message})`,
  );
});
const region = await sts.config.region();

jest.setTimeout(35 * 60_000);

describe('on AWS', () => {
  defineLifeCycleTests({ region });
});
