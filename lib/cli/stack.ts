import { CloudFormationClient, DescribeStacksCommand } from '@aws-sdk/client-cloudformation';
import type { ClientOptions } from '../client/index.ts';
import type { Environment } from '../runtime/local/secrets.ts';
import { UsageError } from './exit.ts';

/**
 * Returns the client options for the API of `stack`, with `STEPAGENT_JWT` if it is set, or else AWS credentials. Throws
 * if `stage` is set and `stack` was not deployed with it.
 */
export async function getStackClientOptions(env: Environment, stack: string, stage?: string): Promise<ClientOptions> {
  const cloudFormation = new CloudFormationClient({});
  const { Stacks } = await cloudFormation
    .send(new DescribeStacksCommand({ StackName: stack }))
    .catch((error: Error) => {
      throw new UsageError(
        `The stack ${stack} could not be read: ${error.message}. Check its name, AWS_PROFILE and AWS_REGION.`,
      );
    });
  const [output, ...otherOutputs] = (Stacks?.[0]?.Outputs ?? []).filter(({ OutputKey }) =>
    OutputKey?.includes('ApiUrl'),
  );
  const url = output?.OutputValue;
  if (!url)
    throw new UsageError(`The stack ${stack} has no API. Deploy a directory of agents with the Agents construct.`);
  if (otherOutputs.length > 0)
    throw new UsageError(
      `The stack ${stack} has ${otherOutputs.length + 1} outputs whose keys contain ApiUrl; expected 1.`,
    );
  const deployedStage = Stacks?.[0]?.Outputs?.find(({ OutputKey }) =>
    OutputKey?.includes('DeployedStage'),
  )?.OutputValue;
  if (stage !== undefined && stage !== deployedStage)
    throw new UsageError(
      `The stack ${stack} was deployed with ${deployedStage ? `the stage "${deployedStage}"` : 'no stage'}, but --stage or STEPAGENT_STAGE selects "${stage}". Specify that stage's stack, or select no stage.`,
    );
  if (env.STEPAGENT_JWT) return { url, token: env.STEPAGENT_JWT };
  return { url, aws: { region: await cloudFormation.config.region(), credentials: cloudFormation.config.credentials } };
}
