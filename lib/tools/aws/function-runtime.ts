// The code that the Lambda functions of `aws` and `cloudtrail` tools share.
import { getErrorCode } from '../../core/util/errors.ts';
import { stringifyJson, toRawJson } from '../../core/util/json.ts';
import { type ExactEvent, readExactEvent } from '../lambda/exact-event.ts';
import { type SdkCommand, sendCommandOnce } from '../lambda/send-once.ts';
import { ToolError, ToolNotStartedError } from '../tool-runner.ts';
import type { preserveLongIntegers } from './long-integers.ts';
import type { AwsResponse, AwsResult, TargetEvent } from './protocol.ts';
import type { SdkProtocol } from './xml-integers.ts';

type RoleOptions = NonNullable<TargetEvent['role']>;
type Credentials = { accessKeyId?: string; secretAccessKey?: string; sessionToken?: string };

export interface BundledOperation {
  Client: new (
    config: object,
  ) => {
    config: { protocol: SdkProtocol; region(): Promise<string> };
    middlewareStack: { add(middleware: typeof preserveLongIntegers, options: object): void };
    send(command: SdkCommand, options?: { abortSignal: AbortSignal }): Promise<Record<string, unknown>>;
    destroy(): void;
  };
  Command: new (input: object) => SdkCommand & { schema: unknown[] };
}

export interface BundledSdk {
  /** By action, such as `ec2:StopInstances`. */
  operations: Record<string, BundledOperation>;
  /** Bundled only if the tool has a role. */
  sts?: Pick<typeof import('@aws-sdk/client-sts'), 'STSClient' | 'AssumeRoleCommand'>;
}

const MIN_SESSION_SECONDS = 900;

export function createHandler<Event>(
  handleEvent: (event: Event, sdk: BundledSdk) => Promise<AwsResult>,
  sdk: BundledSdk,
): (event: ExactEvent<Event>) => Promise<AwsResponse> {
  return async (event) => {
    try {
      return toRawJson(await handleEvent(readExactEvent(event), sdk));
    } catch (error) {
      return { failure: getErrorCode(error) ?? 'unknown', message: (error as Error).message };
    }
  };
}

/** Returns undefined if the tool has no role, so that the SDK uses the function's own credentials. */
export async function assumeRole({ role, region }: TargetEvent, { sts }: BundledSdk): Promise<Credentials | undefined> {
  if (!role || !sts) return undefined;
  // STS is called in the function's own region, since `region` may be enabled only in the role's account.
  // biome-ignore lint/style/noProcessEnv: this code runs only in the function of a tool.
  const client = new sts.STSClient({ region: process.env.AWS_REGION || region });
  try {
    const command = new sts.AssumeRoleCommand({
      RoleArn: role.arn,
      RoleSessionName: role.sessionName,
      ExternalId: role.externalId,
      DurationSeconds: MIN_SESSION_SECONDS,
      Policy: buildSessionPolicy(role, region ?? (await client.config.region())),
    });
    const { Credentials: credentials } = await sendCommandOnce(command, () => client.send(command));
    return {
      accessKeyId: credentials?.AccessKeyId,
      secretAccessKey: credentials?.SecretAccessKey,
      sessionToken: credentials?.SessionToken,
    };
  } catch (error) {
    if (error instanceof ToolNotStartedError) throw error;
    throw new ToolError(`The role ${role.arn} could not be assumed. ${(error as Error).message}`);
  } finally {
    client.destroy();
  }
}

function buildSessionPolicy({ arn, statements }: RoleOptions, region: string): string {
  const [, Partition, , , AccountId] = arn.split(':');
  const pseudoParameters: Record<string, string | undefined> = { Partition, AccountId, Region: region };
  const policy = {
    Version: '2012-10-17',
    Statement: statements.map(({ actions, resources }) => ({ Effect: 'Allow', Action: actions, Resource: resources })),
  };
  return stringifyJson(policy).replace(
    /\$\{AWS::(\w+)\}/g,
    (placeholder, name) => pseudoParameters[name] ?? placeholder,
  );
}
