import { App, Stack, Validations } from 'aws-cdk-lib';
import { AwsSolutionsChecks } from 'cdk-nag';
import { Agents } from '../lib/constructs/index.ts';

const stage = process.env.STEPAGENT_STAGE || undefined;
const { STEPAGENT_CONSOLE_ISSUER: issuer = '', STEPAGENT_CONSOLE_CLIENT_ID: clientId = '' } = process.env;
const app = new App();
const stack = new Stack(app, stage ? `Stepagent-${stage}` : 'Stepagent', {
  description: 'Stepagent: the agents in the agents directory',
});
new Agents(stack, 'Agents', {
  path: 'agents',
  stage,
  console: issuer || clientId ? { oidc: { issuer, clientId } } : undefined,
});
Validations.of(app).addPlugins(new AwsSolutionsChecks(app));
