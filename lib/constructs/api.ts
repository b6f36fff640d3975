import { Aws, CfnOutput, Duration, Token, Validations } from 'aws-cdk-lib';
import {
  AuthorizationType,
  EndpointType,
  LambdaIntegration,
  ResponseTransferMode,
  ResponseType,
  RestApi,
} from 'aws-cdk-lib/aws-apigateway';
import { Grant, type IGrantable, Role } from 'aws-cdk-lib/aws-iam';
import type { IFunction, Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import { HttpMethods } from 'aws-cdk-lib/aws-s3';
import { Construct } from 'constructs';
import { CONSOLE_PATH } from '../api/contract/console.ts';
import { MAX_WAIT_SECONDS } from '../api/contract/limits.ts';
import {
  APPROVAL_PAGE_PATH,
  type ApiRoute,
  getPermissionPrefix,
  PERMISSIONS,
  type Permission,
  ROUTES,
  SLACK_INTERACTIONS_PATH,
} from '../api/contract/routes.ts';
import type { JwtAuth } from '../api/settings.ts';
import type { SecretRequirement } from '../core/manifest/requirements.ts';
import type { Manifest } from '../core/manifest/workflow.ts';
import { stringifyJson } from '../core/util/json.ts';
import type { Backend } from './backend.ts';
import { type ConsoleOptions, HostedConsole } from './console.ts';
import { createSharedFunction } from './functions.ts';
import { grantActions, grantRequirement, isInboundSecret } from './grants.ts';

export type { JwtAuth };

const STAGE_NAME = 'v1';
/** Adds 30 seconds so that a stream of `MAX_WAIT_SECONDS` closes before the function times out. */
const REQUEST_TIMEOUT = Duration.seconds(MAX_WAIT_SECONDS + 30);
const NO_GATEWAY_LOGS_REASON = 'Gateway logs need a role that the whole account shares. The function has its own log.';
const CUSTOM_AUTH_REASON =
  'Each route is guarded by IAM, or in the function by a JWT, a webhook secret or a signed link.';
const ACKNOWLEDGED_RULES = {
  APIG1: NO_GATEWAY_LOGS_REASON,
  APIG2: 'The function checks every request against the schemas of its OpenAPI document.',
  APIG3: "A web ACL has a monthly price, so it is the owner's choice. The stage is throttled.",
  APIG4: CUSTOM_AUTH_REASON,
  APIG6: NO_GATEWAY_LOGS_REASON,
  COG4: CUSTOM_AUTH_REASON,
};

export interface ApiProps {
  readonly backend: Backend;
  readonly manifests: Manifest[];
  /** @default IAM */
  readonly auth?: JwtAuth;
  /**
   * Serves the web console to users who sign in with an OpenID provider.
   * @default no console
   */
  readonly console?: ConsoleOptions;
  /**
   * The rate limit, in requests per second, and the burst limit, for all callers together.
   * @default 50 and 100
   */
  readonly throttle?: { rateLimit: number; burstLimit: number };
}

/** The HTTP API. Create it before the agents, whose approval links point to it. */
export class Api extends Construct {
  readonly restApi: RestApi;
  /** Includes the stage, and has no trailing slash. */
  readonly url: string;
  /** Set if the console is served. It is also the redirect URI to register with the OpenID provider. */
  readonly consoleUrl?: string;
  readonly #auth?: JwtAuth;

  constructor(scope: Construct, id: string, props: ApiProps) {
    super(scope, id);
    const { backend, auth, throttle = { rateLimit: 50, burstLimit: 100 } } = props;
    if (auth) checkAuth(auth);
    this.#auth = auth;
    this.restApi = new RestApi(this, 'Gateway', {
      restApiName: backend.namePrefix,
      endpointTypes: [EndpointType.REGIONAL],
      // Files and signed webhook bodies must reach the function unmodified.
      binaryMediaTypes: ['*/*'],
      cloudWatchRole: false,
      deployOptions: {
        stageName: STAGE_NAME,
        throttlingRateLimit: throttle.rateLimit,
        throttlingBurstLimit: throttle.burstLimit,
      },
    });
    this.restApi.node.tryRemoveChild('Endpoint');
    // Use only the API id: the stage depends on the function, and other resources must not wait for the stage.
    const origin = `https://${this.restApi.restApiId}.execute-api.${Aws.REGION}.${Aws.URL_SUFFIX}`;
    this.url = `${origin}/${STAGE_NAME}`;
    backend.apiUrl = this.url;
    if (props.console) {
      this.consoleUrl = this.url + CONSOLE_PATH;
      backend.settings.STEPAGENT_CONSOLE_URL = this.consoleUrl;
    }
    const apiFunction = this.#createHandler(props);
    if (props.console) new HostedConsole(this, 'Console', { ...props.console, backend, apiFunction, auth, origin });
    this.#addRoutes(apiFunction, props.manifests);
    this.#addGatewayResponses();
    for (const [rule, reason] of Object.entries(ACKNOWLEDGED_RULES)) {
      Validations.of(this.restApi).acknowledge({ id: `AwsSolutions-${rule}`, reason });
    }
    if (auth?.corsOrigins?.length) {
      const allowedOrigins = auth.corsOrigins;
      backend.bucket.addCorsRule({ allowedOrigins, allowedMethods: [HttpMethods.PUT], allowedHeaders: ['*'] });
    }

    new CfnOutput(this, 'ApiUrl', { value: this.url });
    if (this.consoleUrl) new CfnOutput(this, 'ConsoleUrl', { value: this.consoleUrl });
    if (backend.stage) new CfnOutput(this, 'DeployedStage', { value: backend.stage });
  }

  /** Allows `grantee` to start runs, and to read and control its own runs. */
  grantRun(grantee: IGrantable): void {
    this.#grantPermission(grantee, 'run');
  }

  /** Allows `grantee` to read and control all runs, including triggered runs, and to send events to triggers. */
  grantOperate(grantee: IGrantable): void {
    this.#grantPermission(grantee, 'operate');
  }

  /** Allows `grantee` to approve and deny calls, and to read the runs that request approval. */
  grantApprove(grantee: IGrantable): void {
    this.#grantPermission(grantee, 'approve');
  }

  #grantPermission(grantee: IGrantable, permission: Permission): void {
    if (this.#auth)
      throw new Error(
        `This API uses JWT auth, so IAM cannot grant ${permission}. Grant it in the token's permissions claim.`,
      );
    const routes = Object.values<ApiRoute>(ROUTES).filter(({ permissions }) => permissions.includes(permission));
    // `*` also matches slashes, so it must come last: as the method, it could match another permission's prefix.
    const resourceArns = [...new Set(routes.map(({ method }) => method))].map((method) =>
      this.restApi.arnForExecuteApi(method, `${getPermissionPrefix(permission)}/*`, STAGE_NAME),
    );
    const actions = ['execute-api:Invoke'];
    const { grantPrincipal } = grantee;
    if (Role.isRole(grantPrincipal))
      grantActions(grantPrincipal, actions, resourceArns, 'One prefix is one permission.');
    else Grant.addToPrincipal({ grantee, actions, resourceArns });
  }

  #createHandler({ backend, manifests, auth }: ApiProps): LambdaFunction {
    const { lambda, role } = createSharedFunction(this, 'Function', backend, {
      handler: 'api',
      roleId: 'Role',
      manifests,
      environment: auth && { STEPAGENT_AUTH: stringifyJson(auth) },
      timeoutMs: REQUEST_TIMEOUT.toMilliseconds(),
      memorySize: 1024,
    });
    grantActions(role, ['s3:DeleteObject'], [backend.bucket.arnForObjects('*')], 'An operator may delete any run.');
    backend.grantList(role, ['allRuns', 'callerRuns', 'openRuns']);
    const webhooks = manifests.flatMap(({ triggers = [] }) => triggers).filter(({ type }) => type === 'webhook');
    for (const requirement of webhooks.flatMap(({ needs: requirements }) => requirements))
      if (requirement.kind === 'secret') grantRequirement(role, requirement);
    for (const requirement of listInboundSecrets(manifests)) grantRequirement(role, requirement);
    return lambda;
  }

  #addRoutes(handler: IFunction, manifests: Manifest[]): void {
    const integration = new LambdaIntegration(handler, {
      responseTransferMode: ResponseTransferMode.STREAM,
      timeout: REQUEST_TIMEOUT,
      allowTestInvoke: false,
    });
    const addMethod = (method: string, path: string, authorizationType = AuthorizationType.NONE): void => {
      this.restApi.root.resourceForPath(path).addMethod(method, integration, { authorizationType });
    };
    if (this.#auth) {
      addMethod('ANY', '/{proxy+}');
      return;
    }
    for (const permission of PERMISSIONS)
      addMethod('ANY', `${getPermissionPrefix(permission)}/{proxy+}`, AuthorizationType.IAM);
    addMethod('POST', ROUTES.webhook.path);
    addMethod('GET', APPROVAL_PAGE_PATH);
    addMethod('POST', APPROVAL_PAGE_PATH);
    if (listInboundSecrets(manifests).length > 0) addMethod('POST', SLACK_INTERACTIONS_PATH);
    if (this.consoleUrl) {
      addMethod('GET', CONSOLE_PATH);
      addMethod('ANY', `${CONSOLE_PATH}/{proxy+}`);
    }
  }

  #addGatewayResponses(): void {
    const problemTemplate =
      '{"type":"about:blank","title":"$context.error.responseType","detail":$context.error.messageString}';
    // A gateway response cannot select an origin per request. It has no data, so with multiple origins it allows `*`.
    const origins = this.#auth?.corsOrigins ?? [];
    const corsHeaders = origins.length > 0 && {
      'Access-Control-Allow-Origin': `'${origins.length > 1 ? '*' : origins[0]}'`,
    };
    for (const type of [ResponseType.DEFAULT_4XX, ResponseType.DEFAULT_5XX]) {
      this.restApi.addGatewayResponse(type.responseType, {
        type,
        responseHeaders: { 'Content-Type': "'application/problem+json'", ...corsHeaders },
        templates: { 'application/json': problemTemplate },
      });
    }
  }
}

function listInboundSecrets(manifests: Manifest[]): SecretRequirement[] {
  return manifests.flatMap(({ tools }) => tools.flatMap((tool) => tool.needs)).filter(isInboundSecret);
}

function checkAuth({ jwt: { issuer, audience }, corsOrigins = [] }: JwtAuth): void {
  if (!Token.isUnresolved(issuer) && !issuer?.startsWith('https://')) {
    throw new Error(`auth.jwt.issuer is ${issuer}. Specify the https:// URL that tokens have in "iss".`);
  }
  if (!audience?.length) throw new Error('auth.jwt.audience is missing. Specify the value that tokens have in "aud".');
  const invalidOrigin = corsOrigins.find(
    (origin) => !Token.isUnresolved(origin) && URL.parse(origin)?.origin !== origin,
  );
  if (invalidOrigin !== undefined) {
    throw new Error(
      `auth.corsOrigins contains ${invalidOrigin}. Specify a scheme and host with no path, such as https://app.example.com.`,
    );
  }
}
