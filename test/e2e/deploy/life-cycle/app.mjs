import { App, CfnOutput, RemovalPolicies, Stack } from 'aws-cdk-lib';
import { Queue } from 'aws-cdk-lib/aws-sqs';
import { Agents } from 'stepagent/cdk';

const app = new App();
const stack = new Stack(app, 'Stepagent', { stackName: app.node.getContext('stackName') });
const { backend } = new Agents(stack, 'Agents', { path: 'agents' });

// The table and the bucket keep their default removal policy, and remove-stack.mjs deletes them.
RemovalPolicies.of(stack).destroy({ applyToResourceTypes: ['AWS::Logs::LogGroup', 'AWS::SQS::Queue'] });
// With point-in-time recovery, DynamoDB keeps a backup of a deleted table for 35 days.
backend.table.node.defaultChild.pointInTimeRecoverySpecification = undefined;

const outputs = {
  TicketQueueUrl: new Queue(stack, 'Tickets').queueUrl,
  TableName: backend.table.tableName,
  BucketName: backend.bucket.bucketName,
};
for (const [name, value] of Object.entries(outputs)) new CfnOutput(stack, name, { value });
