import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, resolve } from 'node:path';
import type { CompileContext } from '../../core/manifest/compile-context.ts';
import { getPackagePath } from '../../core/util/package-path.ts';
import { findNearestName, findSimilarName } from '../../core/util/suggest.ts';
import { findOperationName, getClientNames, getIamActions, getIamPrefix } from './names.ts';
import { getOperationShapes, resolveShape, type StructureShape } from './shapes.ts';

export interface SdkClient {
  packageName: string;
  directory: string;
  className: string;
  iamPrefix: string;
  operations: string[];
}

export interface PageMembers {
  inputToken: string;
  outputToken: string;
  pageSize?: string;
}

export interface SdkAction {
  /** The IAM prefix and the operation, such as `s3:ListObjectsV2`. */
  name: string;
  client: SdkClient;
  operation: string;
  iamActions: string[];
  input: StructureShape;
  output: StructureShape;
  pageMembers?: PageMembers;
}

/** The services whose SDK clients are dependencies of Stepagent. */
const BUNDLED_SERVICES =
  'cloudtrail dynamodb ec2 events guardduty iam lambda logs s3 secretsmanager securityhub sns sqs states sts'.split(
    ' ',
  );

/**
 * Finds `service:Operation` in the project's SDK clients, or else in Stepagent's. Returns undefined after reporting a
 * diagnostic.
 */
export function findAction(actionName: string, context: CompileContext): SdkAction | undefined {
  const [, service, operationName] = /^([a-z0-9-]+):([a-z0-9]+)$/i.exec(actionName.trim()) ?? [];
  if (!service || !operationName) {
    context.reportDiagnostic(
      `"${actionName}" is not one AWS action.`,
      'Specify service:Operation, such as ec2:DescribeInstances.',
    );
    return undefined;
  }

  const clientNames = getClientNames(service.toLowerCase());
  const clients = clientNames.map((name) => findClient(name, context.directory) ?? findClient(name, getPackagePath()));
  const installedClients = clients.filter((client) => client !== undefined);
  for (const client of installedClients) {
    const operation =
      client.operations.find((name) => name.toLowerCase() === operationName.toLowerCase()) ??
      findOperationName(client.iamPrefix, operationName);
    if (operation && client.operations.includes(operation)) return describeAction(client, operation, context);
  }

  const missingClient = clientNames.find((_, index) => !clients[index]);
  const installHint = `run \`npm install @aws-sdk/client-${missingClient}\` in your project`;
  if (installedClients.length > 0) {
    const suggestedName = findNearestName(
      operationName,
      installedClients.flatMap((client) => client.operations),
    );
    const alternative = missingClient ? ` If not, ${installHint}.` : '';
    context.reportDiagnostic(
      `${service} has no action ${operationName}.`,
      `Did you mean ${service}:${suggestedName}?${alternative}`,
    );
  } else {
    const suggestedName = findSimilarName(service, BUNDLED_SERVICES, service.length / 3);
    const prefix = suggestedName ? `If you did not mean ${suggestedName},` : 'To use it,';
    context.reportDiagnostic(`The SDK client for ${service} is not installed.`, `${prefix} ${installHint}.`);
  }
  return undefined;
}

export function findClient(name: string, baseDirectory: string): SdkClient | undefined {
  const packageName = `@aws-sdk/client-${name}`;
  let directory: string;
  try {
    directory = dirname(createRequire(resolve(baseDirectory, 'index.js')).resolve(`${packageName}/package.json`));
  } catch {
    return undefined;
  }

  const listMatchingNames = (path: string, pattern: RegExp): string[] =>
    readdirSync(join(directory, path)).flatMap((file) => pattern.exec(file)?.[1] ?? []);
  const endpointSource = readOptionalFile(join(directory, 'dist-es/endpoint/EndpointParameters.js'));
  return {
    packageName,
    directory,
    className: listMatchingNames('dist-es', /^(\w+Client)\.js$/).at(-1) ?? '',
    iamPrefix: getIamPrefix(/defaultSigningName: "(.+?)"/.exec(endpointSource)?.[1] ?? name),
    operations: listMatchingNames('dist-es/commands', /^(\w+)Command\.js$/),
  };
}

function describeAction(client: SdkClient, operation: string, context: CompileContext): SdkAction | undefined {
  const command = new (createRequire(import.meta.url)(client.directory)[`${operation}Command`])({});
  if (!Array.isArray(command.schema)) {
    context.reportDiagnostic(
      `The installed ${client.packageName} is outdated: its commands have no schema.`,
      `Run \`npm install ${client.packageName}@latest\`.`,
    );
    return undefined;
  }

  const { input, output } = getOperationShapes(command);
  const shapes = [...input.members.values(), ...output.members.values()].map((member) => resolveShape(member.shape));
  if (shapes.some((shape) => shape.kind === 'structure' && shape.isEventStream)) {
    context.reportDiagnostic(
      `${operation} uses an event stream, which an aws tool does not support.`,
      'Call it from a `code` tool.',
    );
    return undefined;
  }
  const pageMembers = findPaginator(client, operation) ?? inferPageMembers(input, output);
  return {
    name: `${client.iamPrefix}:${operation}`,
    client,
    operation,
    iamActions: getIamActions(client.iamPrefix, operation),
    input,
    output,
    pageMembers,
  };
}

/** Parses the paginator's source, since the SDK does not export its member names. */
function findPaginator(client: SdkClient, operation: string): PageMembers | undefined {
  const source = readOptionalFile(join(client.directory, `dist-es/pagination/${operation}Paginator.js`));
  const [, inputToken, outputToken, pageSize] = /Command, "(.+?)", "(.+?)", "(.*?)"\)/.exec(source) ?? [];
  return inputToken && outputToken ? { inputToken, outputToken, pageSize } : undefined;
}

/** Some services, such as EventBridge, paginate with the conventional member names but declare no paginators. */
function inferPageMembers(input: StructureShape, output: StructureShape): PageMembers | undefined {
  const token = ['NextToken', 'nextToken'].find((name) => input.members.has(name) && output.members.has(name));
  const pageSize = ['MaxResults', 'maxResults', 'Limit'].find((name) => input.members.has(name));
  return token ? { inputToken: token, outputToken: token, pageSize } : undefined;
}

function readOptionalFile(path: string): string {
  return existsSync(path) ? readFileSync(path, 'utf8') : '';
}
