import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { Aws, Token } from 'aws-cdk-lib';
import type { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import { HttpMethods } from 'aws-cdk-lib/aws-s3';
import { Construct } from 'constructs';
import { PERMISSIONS, type Permission } from '../api/contract/routes.ts';
import { CONSOLE_LAYER_DIRECTORY, type ConsoleSettings, type JwtAuth, type OidcOptions } from '../api/settings.ts';
import { stringifyJson } from '../core/util/json.ts';
import { getPackagePath } from '../core/util/package-path.ts';
import type { Backend } from './backend.ts';
import { createLayer } from './functions.ts';

const OIDC_KEYS = ['issuer', 'clientId', 'scopes', 'permissionsClaim', 'permissions', 'context'];
/** Matches the scope claims, whose values a client requests, and the standard claims that users edit in their profile. */
const USER_CONTROLLED_CLAIM_PATTERN =
  /^(scope|scp|name|(given|family|middle)_name|nickname|preferred_username|profile|picture|website|email|phone_number|gender|birthdate|locale|zoneinfo)$/;

export interface ConsoleOptions {
  /** The OpenID provider with which users sign in. Register the output `ConsoleUrl` as a redirect URI there. */
  readonly oidc: OidcOptions;
}

interface HostedConsoleProps extends ConsoleOptions {
  readonly backend: Backend;
  readonly apiFunction: LambdaFunction;
  readonly auth?: JwtAuth;
  /** The origin of the API. */
  readonly origin: string;
}

/** Adds the console's files and settings to the API's function. */
export class HostedConsole extends Construct {
  constructor(scope: Construct, id: string, { backend, apiFunction, auth, oidc, origin }: HostedConsoleProps) {
    super(scope, id);
    // The console may read a key from another claim, but cannot omit one: it may be the tenant.
    const context = { ...auth?.jwt.context, ...oidc?.context };
    checkOidcOptions({ ...oidc, context });
    const settings: ConsoleSettings = {
      oidc: { ...oidc, context },
      uploadOrigin: `https://${backend.bucket.bucketName}.s3.${Aws.REGION}.${Aws.URL_SUFFIX}`,
    };
    apiFunction.addEnvironment('STEPAGENT_CONSOLE', stringifyJson(settings));
    apiFunction.addLayers(
      createLayer(this, 'Files', backend, (directory) =>
        cpSync(getPackagePath('dist', 'console'), join(directory, CONSOLE_LAYER_DIRECTORY), { recursive: true }),
      ),
    );
    backend.bucket.addCorsRule({ allowedOrigins: [origin], allowedMethods: [HttpMethods.PUT], allowedHeaders: ['*'] });
  }
}

function checkOidcOptions(options: OidcOptions): void {
  const { issuer, clientId, scopes, permissionsClaim = '', permissions = {}, context = {} } = options;
  const unknownKey = Object.keys(options).find((key) => !OIDC_KEYS.includes(key));
  if (unknownKey) throw new Error(`console.oidc has the unknown key ${unknownKey}. Use ${OIDC_KEYS.join(', ')}.`);
  if (!Token.isUnresolved(issuer) && (!/^https:\/\/[^\s?#]+$/.test(issuer) || issuer.includes('/.well-known/')))
    throw new Error(`console.oidc.issuer is ${issuer}. Specify the https:// URL that ID tokens have in "iss".`);
  if (!clientId) throw new Error("console.oidc.clientId is missing. Specify the id of the provider's public client.");
  if (scopes !== undefined && !Array.isArray(scopes))
    throw new Error("console.oidc.scopes is not an array. Specify one, such as ['openid', 'profile'].");
  if (scopes && !scopes.includes('openid'))
    throw new Error('console.oidc.scopes does not include openid, without which a provider issues no ID token.');
  const unknownPermission = Object.keys(permissions).find((name) => !PERMISSIONS.includes(name as Permission));
  if (unknownPermission)
    throw new Error(
      `console.oidc.permissions has the unknown key ${unknownPermission}. Use ${PERMISSIONS.join(', ')}.`,
    );
  for (const [name, value] of Object.entries(permissions))
    if (value !== undefined && typeof value !== 'string')
      throw new Error(`console.oidc.permissions.${name} is not a string. Specify the name of one group or role.`);
  // By default, a Cognito user can write every `custom:` attribute.
  if (USER_CONTROLLED_CLAIM_PATTERN.test(permissionsClaim) || permissionsClaim.startsWith('custom:'))
    throw new Error(
      `console.oidc.permissionsClaim is ${permissionsClaim}, whose value users can choose. Specify a claim that only an administrator assigns, such as groups.`,
    );
  const invalidKey = Object.keys(context).find((key) => !context[key]);
  if (invalidKey) throw new Error(`console.oidc.context.${invalidKey} is empty. Specify the name of a claim.`);
}
