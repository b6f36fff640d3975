import { CloudFormationClient, DescribeStacksCommand } from '@aws-sdk/client-cloudformation';
import { GetAccountSettingsCommand, LambdaClient } from '@aws-sdk/client-lambda';
import { DescribeSecretCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { GetCallerIdentityCommand, STSClient } from '@aws-sdk/client-sts';
import { compilePath } from '../../compiler/index.ts';
import type { ResourceRequirement } from '../../core/manifest/requirements.ts';
import type { Manifest } from '../../core/manifest/workflow.ts';
import { createEnvironmentSecretReader, type Environment, toVariableName } from '../../runtime/local/secrets.ts';
import { EXIT_CODES } from '../exit.ts';
import { listModelChecks, listRetirementWarnings } from '../model-checks.ts';
import { printStdout } from '../output/terminal.ts';
import { resolvePathArgument } from '../paths.ts';
import { describeStage, type StageOptions } from '../stage.ts';

/** Two instances of the trigger function, one of the API function and one of the `Sweep` function. */
const SHARED_FUNCTION_CONCURRENCY = 4;

/** A check fails by throwing an error whose message describes the fix. */
type DoctorCheck = [checkName: string, runCheck: () => Promise<unknown>];

/** Checks the local and AWS requirements of the agents at `path`. Creates no resources, but calls each model once. */
export async function checkSetup(
  env: Environment,
  path: string | undefined,
  { stage }: StageOptions = {},
): Promise<number> {
  const manifests = compilePath(resolvePathArgument(path), { stage }).map(({ manifest }) => manifest);
  const getSecret = createEnvironmentSecretReader(env);
  const secretNames = [
    ...new Set(
      manifests
        .flatMap(listRequirements)
        .flatMap((requirement) => (requirement.kind === 'secret' ? [requirement.name] : [])),
    ),
  ];

  const isDryRun = manifests.some(({ dryRun }) => dryRun);
  for (const line of describeStage(stage, isDryRun, manifests)) printStdout(['yellow', line]);
  printStdout(['bold', 'To run locally']);
  const canRunLocally = await runChecks([
    ...secretNames.map((name): DoctorCheck => [`secret ${name}, as ${toVariableName(name)}`, () => getSecret(name)]),
    ...listModelChecks(manifests, getSecret),
  ]);
  for (const warning of listRetirementWarnings(manifests)) printStdout(['yellow', '  note  '], warning);
  printStdout(['bold', '\nTo deploy']);
  // The CDK app reads neither `--stage` nor `.env`.
  if (stage) printStdout(['yellow', '  note  '], `Deploy this stage with: STEPAGENT_STAGE=${stage} npx cdk deploy`);
  const canDeploy =
    (await runChecks([['AWS credentials and region', checkIdentity]])) &&
    (await runChecks([
      ['CDK bootstrap', checkBootstrap],
      ...listConcurrencyChecks(manifests),
      ...secretNames.map((name): DoctorCheck => [`secret ${name}, in Secrets Manager`, () => checkSecret(name)]),
    ]));
  return canRunLocally && canDeploy ? EXIT_CODES.ok : EXIT_CODES.failed;
}

function listRequirements(manifest: Manifest): ResourceRequirement[] {
  const agentRequirements =
    manifest.kind === 'agent' ? [...manifest.model.needs, ...(manifest.longTerm?.needs ?? [])] : [];
  return [
    ...agentRequirements,
    ...[...manifest.tools, ...(manifest.triggers ?? [])].flatMap(({ needs: requirements }) => requirements),
  ];
}

async function runChecks(checks: DoctorCheck[]): Promise<boolean> {
  const outcomes = await Promise.allSettled(checks.map(([, runCheck]) => runCheck()));
  for (const [index, outcome] of outcomes.entries()) {
    const [checkName] = checks[index] as DoctorCheck;
    if (outcome.status === 'fulfilled') printStdout(['green', '  ok    '], checkName);
    else printStdout(['red', '  fix   '], `${checkName}\n        ${outcome.reason.message}`);
  }
  return outcomes.every(({ status }) => status === 'fulfilled');
}

function checkIdentity(): Promise<unknown> {
  return new STSClient({}).send(new GetCallerIdentityCommand({})).catch((error: Error) => {
    throw new Error(`${error.message}. Run aws configure or aws sso login, and set AWS_PROFILE and AWS_REGION.`);
  });
}

function checkBootstrap(): Promise<unknown> {
  return new CloudFormationClient({})
    .send(new DescribeStacksCommand({ StackName: 'CDKToolkit' }))
    .catch((error: Error) => {
      throw /does not exist/.test(error.message)
        ? new Error('This account and region are not bootstrapped. Run: npx cdk bootstrap')
        : error;
    });
}

/** Returns no check unless an agent sets `maxConcurrentRuns`, the only indication of the expected concurrency. */
function listConcurrencyChecks(manifests: Manifest[]): DoctorCheck[] {
  const runConcurrency = manifests.reduce((total, { limits, tools }) => {
    // The state's Lambda function stays active while the tool's function runs, so the run needs two executions.
    const invokesFunctions = tools.some(({ runner }) => ['code', 'aws', 'cloudtrail', 'lambda'].includes(runner));
    return total + (limits.maxConcurrentRuns ?? 0) * (invokesFunctions ? 2 : 1);
  }, 0);
  if (runConcurrency === 0) return [];
  return [['Lambda concurrency', () => checkConcurrency(runConcurrency + SHARED_FUNCTION_CONCURRENCY)]];
}

async function checkConcurrency(requiredCount: number): Promise<void> {
  const { AccountLimit } = await new LambdaClient({}).send(new GetAccountSettingsCommand({}));
  const availableCount = AccountLimit?.UnreservedConcurrentExecutions ?? AccountLimit?.ConcurrentExecutions ?? Infinity;
  if (availableCount >= requiredCount) return;
  throw new Error(
    `This account has ${availableCount} unreserved concurrent executions in this region, and the agents can use ${requiredCount}, which would throttle the API. Raise Lambda's "Concurrent executions" in Service Quotas, or lower limits.maxConcurrentRuns.`,
  );
}

function checkSecret(SecretId: string): Promise<unknown> {
  return new SecretsManagerClient({}).send(new DescribeSecretCommand({ SecretId })).catch((error: Error) => {
    if (error.name !== 'ResourceNotFoundException') throw error;
    throw new Error(
      `The secret does not exist. Run: aws secretsmanager create-secret --name ${SecretId} --secret-string <value>`,
    );
  });
}
