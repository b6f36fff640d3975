import { App, CfnOutput, Stack } from 'aws-cdk-lib';
import { AccountRootPrincipal, Role } from 'aws-cdk-lib/aws-iam';
import { Queue } from 'aws-cdk-lib/aws-sqs';
import { DefinitionBody, StateMachine } from 'aws-cdk-lib/aws-stepfunctions';
import { Agents } from 'stepagent/cdk';

const stack = new Stack(new App(), 'Stepagent');
const { agents, api, backend } = new Agents(stack, 'Agents', { path: 'agents' });

const runnerRole = new Role(stack, 'Runner', { assumedBy: new AccountRootPrincipal() });
api.grantRun(runnerRole);
const definitionBody = DefinitionBody.fromChainable(agents['forwarded-triage'].asTask());

const outputs = {
  RunnerRoleArn: runnerRole.roleArn,
  CallerMachineArn: new StateMachine(stack, 'Caller', { definitionBody }).stateMachineArn,
  TicketQueueUrl: new Queue(stack, 'Tickets').queueUrl,
  TableName: backend.table.tableName,
  BucketName: backend.bucket.bucketName,
};
for (const [name, value] of Object.entries(outputs)) new CfnOutput(stack, name, { value });
