import { App, Stack } from 'aws-cdk-lib';
import { Agents } from 'stepagent/cdk';

// STEPAGENT_STAGE selects a stage of stepagent.yaml. Each stage is its own stack.
const stage = process.env.STEPAGENT_STAGE || undefined;
const stack = new Stack(new App(), stage ? `Stepagent-${stage}` : 'Stepagent');
new Agents(stack, 'Agents', { path: 'agents', stage });
