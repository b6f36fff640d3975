// Waits for stdin to close, which happens on any exit of the parent process. Then deletes the stack named by the first
// argument, if it still exists, and the table and bucket that it retains.
import { text } from 'node:stream/consumers';
import {
  CloudFormation,
  paginateDescribeStackEvents,
  paginateListStacks,
  waitUntilStackDeleteComplete,
} from '@aws-sdk/client-cloudformation';
import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { paginateListObjectsV2, S3 } from '@aws-sdk/client-s3';

const [stackName] = process.argv.slice(2);
const cloudFormation = new CloudFormation();
const s3 = new S3();

const DELETE_FUNCTIONS = {
  'AWS::DynamoDB::Table': (TableName) => new DynamoDB().deleteTable({ TableName }),
  async 'AWS::S3::Bucket'(Bucket) {
    for await (const { Contents = [] } of paginateListObjectsV2({ client: s3 }, { Bucket })) {
      for (const { Key } of Contents) await s3.deleteObject({ Bucket, Key });
    }
    await s3.deleteBucket({ Bucket });
  },
};

function ignoreNotFound(error) {
  if (!['ResourceNotFoundException', 'NoSuchBucket'].includes(error.name)) throw error;
}

/** A deleted stack can still be read by its ID, but not by its name. */
async function removeStack(stackId) {
  await cloudFormation.deleteStack({ StackName: stackId });
  await waitUntilStackDeleteComplete(
    { client: cloudFormation, minDelay: 5, maxWaitTime: 1800 },
    { StackName: stackId },
  );
  for await (const { StackEvents } of paginateDescribeStackEvents({ client: cloudFormation }, { StackName: stackId })) {
    for (const { ResourceStatus, ResourceType, PhysicalResourceId } of StackEvents) {
      if (ResourceStatus !== 'DELETE_SKIPPED') continue;
      await DELETE_FUNCTIONS[ResourceType]?.(PhysicalResourceId).catch(ignoreNotFound);
    }
  }
}

await text(process.stdin);
try {
  for await (const { StackSummaries } of paginateListStacks({ client: cloudFormation }, {})) {
    for (const { StackName, StackId } of StackSummaries) if (StackName === stackName) await removeStack(StackId);
  }
} catch (error) {
  console.error(`Could not remove stack ${stackName}: ${error.message}`);
  console.error(`To retry, run: node ${process.argv[1]} ${stackName} </dev/null`);
  process.exitCode = 1;
}
