// Invokes the function of an `aws` or `cloudtrail` tool.
import type { FunctionRequirement, SecretRef } from '../../core/manifest/requirements.ts';
import type { TemplateScope, TextTemplate } from '../../core/manifest/template.ts';
import { renderText } from '../../core/templates/render.ts';
import { type JsonObject, stringifyJson } from '../../core/util/json.ts';
import { truncateText } from '../../core/util/text.ts';
import { addExactJson } from '../lambda/exact-event.ts';
import { type CallContext, ToolError, ToolNotStartedError } from '../tool-runner.ts';
import { REGION_PATTERN, ROLE_ARN_PATTERN } from './patterns.ts';
import type { AwsResponse, AwsResult, PolicyStatement, TargetEvent } from './protocol.ts';

export type ExternalId = TextTemplate | SecretRef;

export interface AwsTarget {
  function: FunctionRequirement;
  region?: TextTemplate;
  /** `arn` may contain one reference, as its account ID. */
  role?: { arn: TextTemplate; statements: PolicyStatement[]; externalId?: ExternalId };
}

const MAX_SESSION_NAME_LENGTH = 64;

/** Adds the region and the role of `target` to `payload`. Errors follow the contract of `ToolRunner.run`. */
export async function invokeTarget(target: AwsTarget, payload: JsonObject, context: CallContext): Promise<AwsResult> {
  const { region, role: arn } = renderRegionAndRole(target, context.scope);
  const event: TargetEvent = region ? { region } : {};
  if (target.role && arn) {
    const { statements, externalId } = target.role;
    const sessionName = `stepagent-${context.runId}`.replace(/[^\w-]/g, '-').slice(0, MAX_SESSION_NAME_LENGTH);
    event.role = { arn, sessionName, statements };
    if (externalId)
      event.role.externalId =
        'secret' in externalId
          ? await context.getSecret(externalId.secret)
          : renderParts(externalId, context.scope).join('');
  }

  const exactEvent = addExactJson({ ...payload, ...event });
  const response = (await context.invokeFunction(target.function, exactEvent)) as AwsResponse;
  if ('result' in response) return response;
  if (response.failure === 'tool_not_started') throw new ToolNotStartedError(response.message);
  throw response.failure === 'tool_failed' ? new ToolError(response.message) : new Error(response.message);
}

/** A field is omitted if the tool uses the function's own region or role. */
export function renderRegionAndRole(
  { region, role }: AwsTarget,
  scope: TemplateScope,
): { region?: string; role?: string } {
  return {
    ...(region && { region: renderValidatedValue(region, scope, REGION_PATTERN, 'an AWS region') }),
    ...(role && {
      role: renderValidatedValue(role.arn, scope, ROLE_ARN_PATTERN, 'a role ARN with an account of 12 digits'),
    }),
  };
}

/**
 * Renders `template` and validates it against `pattern`. The referenced values are untrusted, so each is restricted to
 * characters that cannot alter the surrounding text.
 */
function renderValidatedValue(
  template: TextTemplate,
  scope: TemplateScope,
  pattern: RegExp,
  expectedDescription: string,
): string {
  const parts = renderParts(template, scope);
  const text = parts.join('');
  const isEachPartSafe = parts.every((part, index) => typeof template[index] === 'string' || /^[a-z0-9-]+$/.test(part));
  if (isEachPartSafe && pattern.test(text)) return text;
  throw new ToolError(
    `Nothing was sent to AWS: ${stringifyJson(truncateText(text, 200))} is not ${expectedDescription}.`,
  );
}

function renderParts(template: TextTemplate, scope: TemplateScope): string[] {
  try {
    return template.map((part) => renderText([part], scope));
  } catch (error) {
    throw new ToolError((error as Error).message);
  }
}
