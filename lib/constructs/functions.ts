import { mkdtempDisposableSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Aws, Duration, RemovalPolicy, Tags, Validations } from 'aws-cdk-lib';
import type { ISecurityGroup, IVpc } from 'aws-cdk-lib/aws-ec2';
import { PolicyStatement, Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import {
  Architecture,
  Code,
  type FunctionProps,
  Function as LambdaFunction,
  LayerVersion,
  LoggingFormat,
  Runtime,
} from 'aws-cdk-lib/aws-lambda';
import { type ILogGroup, LogGroup, RetentionDays } from 'aws-cdk-lib/aws-logs';
import type { Construct } from 'constructs';
import type { Manifest } from '../core/manifest/workflow.ts';
import { stringifyJson } from '../core/util/json.ts';
import { getPackagePath } from '../core/util/package-path.ts';
import type { StackSettings } from '../runtime/aws/settings.ts';
import { MANIFESTS_FILE } from '../runtime/aws/settings.ts';
import { grantActions } from './grants.ts';

interface FunctionEnvironmentProps {
  vpc?: IVpc;
  securityGroup?: ISecurityGroup;
  encryptionKey?: IKey;
  logRetention?: RetentionDays;
}

/** The part of `Backend` that its functions and layers use. */
export interface FunctionBackend extends FunctionEnvironmentProps {
  namePrefix: string;
  settings: StackSettings;
  grantRuns(role: Role): void;
}

/**
 * Tags every function that these constructs create. Most have generated names, so policies identify them by this tag.
 */
export const FUNCTION_TAG = 'stepagent:function';

/** The actions that Lambda needs to attach a function to a VPC. None can be restricted to a resource. */
const NETWORK_ACTIONS = [
  'ec2:CreateNetworkInterface',
  'ec2:DescribeNetworkInterfaces',
  'ec2:DescribeSubnets',
  'ec2:DeleteNetworkInterface',
  'ec2:AssignPrivateIpAddresses',
  'ec2:UnassignPrivateIpAddresses',
];

export function createLogGroup(
  scope: Construct,
  id: string,
  { encryptionKey, logRetention }: FunctionEnvironmentProps,
): LogGroup {
  return new LogGroup(scope, id, {
    encryptionKey,
    retention: logRetention ?? RetentionDays.ONE_MONTH,
    removalPolicy: RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE,
  });
}

/** Creates a role that can write to `logGroup` and, if `vpc` is set, attach to a VPC. */
export function createFunctionRole(
  scope: Construct,
  id: string,
  logGroup: ILogGroup,
  { vpc, encryptionKey }: Pick<FunctionEnvironmentProps, 'vpc' | 'encryptionKey'>,
): Role {
  const role = new Role(scope, id, { assumedBy: new ServicePrincipal('lambda.amazonaws.com') });
  logGroup.grantWrite(role);
  if (encryptionKey) {
    role.addToPrincipalPolicy(
      new PolicyStatement({
        actions: ['kms:Decrypt', 'kms:GenerateDataKey'],
        resources: [encryptionKey.keyArn],
        conditions: { StringEquals: { 'kms:ViaService': `logs.${Aws.REGION}.amazonaws.com` } },
      }),
    );
  }
  if (vpc) {
    grantActions(role, NETWORK_ACTIONS, ['*'], 'Lambda needs these on all resources to join a VPC.');
    // These actions are for the Lambda service, so deny them to the function's own code.
    const functionCodeCondition = { Null: { 'lambda:SourceFunctionArn': 'false' } };
    role.addToPrincipalPolicy(
      PolicyStatement.fromJson({
        Effect: 'Deny',
        Action: NETWORK_ACTIONS.filter((action) => !action.includes('Describe')),
        Resource: '*',
        Condition: functionCodeCondition,
      }),
    );
  }
  return role;
}

export interface ArmFunctionProps extends Omit<FunctionProps, 'timeout'> {
  timeoutMs: number;
}

export function createArmFunction(
  scope: Construct,
  id: string,
  { vpc, securityGroup, encryptionKey }: Partial<FunctionEnvironmentProps>,
  { timeoutMs, ...props }: ArmFunctionProps,
): LambdaFunction {
  const lambda = new LambdaFunction(scope, id, {
    architecture: Architecture.ARM_64,
    loggingFormat: LoggingFormat.JSON,
    timeout: Duration.seconds(Math.ceil(timeoutMs / 1000)),
    environmentEncryption: encryptionKey,
    vpc,
    securityGroups: securityGroup && [securityGroup],
    ...props,
  });
  Tags.of(lambda).add(FUNCTION_TAG, 'true');
  Validations.of(lambda).acknowledge({
    id: 'AwsSolutions-L1',
    reason: 'The runtime is pinned to the one that is tested.',
  });
  return lambda;
}

interface SharedFunctionProps extends Pick<ArmFunctionProps, 'timeoutMs' | 'memorySize' | 'environment'> {
  handler: 'api' | 'cleanup' | 'reconcile' | 'trigger';
  roleId: string;
  manifests?: Manifest[];
}

/** Creates a function for all agents of `backend`, with access to their runs. It calls no tool, so it needs no VPC. */
export function createSharedFunction(
  scope: Construct,
  id: string,
  backend: FunctionBackend,
  { handler, roleId, manifests, environment, ...props }: SharedFunctionProps,
): { lambda: LambdaFunction; role: Role } {
  const logGroup = createLogGroup(scope, 'Logs', backend);
  const role = createFunctionRole(scope, roleId, logGroup, {});
  backend.grantRuns(role);
  const lambda = createArmFunction(
    scope,
    id,
    { encryptionKey: backend.encryptionKey },
    {
      ...getHandlerProps(handler),
      ...props,
      layers: manifests && [createManifestLayer(scope, backend, manifests)],
      environment: { ...backend.settings, ...(manifests && { STEPAGENT_LAYER: '/opt' }), ...environment },
      logGroup,
      role,
    },
  );
  return { lambda, role };
}

/** `name` is a handler in `lambdas/`. Handlers are bundled when the package is built, so synthesis needs no Docker. */
export function getHandlerProps(name: string): Pick<FunctionProps, 'runtime' | 'code' | 'handler'> {
  return {
    runtime: Runtime.NODEJS_26_X,
    code: Code.fromAsset(getPackagePath('dist/lambdas')),
    handler: `${name}.handler`,
  };
}

/** CDK copies an asset when its construct is created, so the temporary directory is deleted after `createConstruct`. */
export function withTemporaryAsset<T>(writeFiles: (directory: string) => void, createConstruct: (code: Code) => T): T {
  using directory = mkdtempDisposableSync(join(tmpdir(), 'stepagent-'));
  writeFiles(directory.path);
  return createConstruct(Code.fromAsset(directory.path));
}

/**
 * A layer is on disk when a function starts, whereas an S3 object would add a client and a request to each cold start.
 */
export function createManifestLayer(scope: Construct, backend: FunctionBackend, manifests: Manifest[]): LayerVersion {
  return createLayer(scope, 'Manifests', backend, (directory) =>
    writeFileSync(join(directory, MANIFESTS_FILE), stringifyJson(manifests)),
  );
}

/** Sets a name, because a layer's name defaults to its logical id, which all agents and stages would share. */
export function createLayer(
  scope: Construct,
  id: string,
  { namePrefix }: FunctionBackend,
  writeFiles: (directory: string) => void,
): LayerVersion {
  const layerVersionName = `${namePrefix}-${id}-${scope.node.addr.slice(-8)}`;
  return withTemporaryAsset(writeFiles, (code) => new LayerVersion(scope, id, { code, layerVersionName }));
}
