import type { TemplateScope } from '../core/manifest/template.ts';
import type { JsonObject } from '../core/util/json.ts';
import { type AwsTarget, renderRegionAndRole } from './aws/invoke.ts';
import type { AwsConfig } from './aws/run.ts';
import { previewHttpRequest } from './http/request.ts';
import type { LambdaTarget } from './lambda/invoke.ts';
import type { McpConfig } from './mcp/config.ts';
import { buildStatement } from './sql/build-statement.ts';
import type { SqlConfig } from './sql/run.ts';

type RequestPreviewer = (config: never, args: JsonObject, scope: TemplateScope) => JsonObject | Promise<JsonObject>;

/**
 * By runner, builds what a call will send, for its approver. Each uses its runner's code, reads no secret and imports no
 * SDK. The runners that send their arguments unchanged have only their destination here.
 */
export const requestPreviewers: Record<string, RequestPreviewer> = {
  aws: (config: AwsConfig, _args, scope) => ({ action: config.action, ...renderRegionAndRole(config, scope) }),
  cloudtrail: (target: AwsTarget, _args, scope) => renderRegionAndRole(target, scope),
  http: previewHttpRequest,
  lambda: ({ name, region }: LambdaTarget) => ({ function: name, ...(region && { region }) }),
  mcp: ({ name, url, tool }: McpConfig) => ({
    server: name,
    ...(typeof url === 'string' && { origin: new URL(url).origin }),
    ...(tool && { tool: tool.name }),
  }),
  sql({ query }: SqlConfig, args) {
    const { text, values } = buildStatement(query, args);
    return { statement: text, values };
  },
};
