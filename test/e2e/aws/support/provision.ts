import { CloudFormation } from '@aws-sdk/client-cloudformation';
import { EventBridge } from '@aws-sdk/client-eventbridge';
import { SFN } from '@aws-sdk/client-sfn';

const NAME_PROPERTIES = { 'DynamoDB::Table': 'TableName', 'S3::Bucket': 'BucketName', 'SQS::Queue': 'QueueName' };

/** Creates the template's table, bucket, queues, trigger rules and state machines in moto. */
export async function provisionResources(assembly, config) {
  const stores = Object.entries(NAME_PROPERTIES).flatMap(([kind, property]) =>
    assembly
      .listResourcesByType(kind)
      .map(({ id, type, name, properties }) => [id, { Type: type, Properties: { ...properties, [property]: name } }]),
  );
  const TemplateBody = JSON.stringify({ Resources: Object.fromEntries(stores) });
  await new CloudFormation(config).createStack({ StackName: 'stores', TemplateBody });

  const events = new EventBridge(config);
  for (const { properties } of assembly.listResourcesByType('Events::Rule')) {
    const { Name, EventPattern, Targets } = properties;
    // moto's rules cannot invoke a function, so the tests invoke the `Sweep` function directly.
    if (!Targets[0].Arn.includes(':sqs:')) continue;
    await events.putRule({ Name, EventPattern });
    await events.putTargets({ Rule: Name, Targets });
  }

  for (const { name, properties } of assembly.listResourcesByType('StepFunctions::StateMachine')) {
    await new SFN(config).createStateMachine({
      name,
      definition: properties.DefinitionString,
      roleArn: properties.RoleArn,
    });
  }
}
