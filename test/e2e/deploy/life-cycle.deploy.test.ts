import { afterAll, describe, jest } from '@jest/globals';
import { startScriptedModel } from '../../../lib/testing/index.ts';
import { defineLifeCycleTests } from './support/life-cycle.ts';
import { ACCOUNT, REGION, startMiniStack } from './support/ministack.ts';
import { createReply } from './support/model-script.ts';

jest.setTimeout(600_000);

const scriptedModel = await startScriptedModel(createReply);
const miniStack = await startMiniStack(scriptedModel.url);
afterAll(() => Promise.all([miniStack.stop(), scriptedModel.close()]));

describe('on MiniStack', () => {
  defineLifeCycleTests({
    region: REGION,
    prepareAccount: (project) => project.runCdk('bootstrap', `aws://${ACCOUNT}/${REGION}`),
    resolveApiUrl: miniStack.resolveApiUrl,
  });
});
