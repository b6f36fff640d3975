// The Lambda handler of an `aws` tool. It is bundled with the client and the command of each action.
import { sendCommandOnce } from '../lambda/send-once.ts';
import { ToolError } from '../tool-runner.ts';
import { assumeRole, type BundledSdk } from './function-runtime.ts';
import { preserveLongIntegers } from './long-integers.ts';
import { readPages } from './pages.ts';
import type { AwsEvent, AwsResult } from './protocol.ts';
import { getOperationShapes, hasRawPayload } from './shapes.ts';
import { toSdkValue } from './values.ts';
import { preserveXmlIntegers } from './xml-integers.ts';

export async function handleEvent(event: AwsEvent, sdk: BundledSdk): Promise<AwsResult> {
  // During a stack update, the caller may still be of release 0.1.0, which has one action and does not name it.
  const bundledOperation = sdk.operations[event.action ?? Object.keys(sdk.operations).join()];
  if (!bundledOperation) throw new ToolError(`Nothing was sent to AWS: the function has no action ${event.action}.`);
  const { Client, Command } = bundledOperation;
  const operation = getOperationShapes(new Command({}));
  const input = toSdkValue(event.input, operation.input, event.encoding) as object;
  const client = new Client({
    region: event.region,
    credentials: await assumeRole(event, sdk),
    maxAttempts: 1,
    // SQS would otherwise send the signed request to any host that an argument specifies.
    useQueueUrlAsEndpoint: false,
    followRegionRedirects: true,
  });
  if (!hasRawPayload(operation.output)) {
    client.middlewareStack.add(preserveLongIntegers, { step: 'deserialize', priority: 'low' });
    preserveXmlIntegers(client.config.protocol);
  }
  try {
    return await readPages(
      (token) => sendCommandOnce(new Command({ ...input, ...token }), (command) => client.send(command)),
      event,
    );
  } finally {
    client.destroy();
  }
}
