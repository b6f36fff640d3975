import type { IamRequirement } from '../../core/manifest/requirements.ts';
import { getPackagePath } from '../../core/util/package-path.ts';
import { suggestName } from '../../core/util/suggest.ts';
import { MINUTE_MS } from '../../core/util/time.ts';
import { findClient, type SdkClient } from '../aws/sdk-action.ts';
import { buildTarget, compileTargetTemplates, createFunctionRequirement, targetSchema } from '../aws/target.ts';
import type { ToolType } from '../tool-type.ts';
import { LOOKUP_ACTION } from './protocol.ts';

const MAX_REGIONS = 40;
const STATEMENTS: IamRequirement[] = [{ kind: 'iam', actions: [LOOKUP_ACTION], resources: ['*'] }];
const PROPERTIES = {
  principal: { type: 'string', description: 'ARN or name of a user, role or role session' },
  accessKey: { type: 'string' },
  address: { type: 'string', description: 'Source IP or CIDR' },
  resource: { type: 'string', description: 'ID, name or ARN' },
  eventName: { type: 'string' },
  since: { type: 'string', description: 'ISO 8601, or an age such as 2h. Default: 24h before until' },
  until: { type: 'string', description: 'Default: now' },
  regions: { type: 'array', items: { type: 'string' }, maxItems: MAX_REGIONS, description: 'Set to search elsewhere' },
};

export const cloudtrailType: ToolType<typeof targetSchema> = {
  schema: targetSchema,
  // At the rate limit, a lookup reads at most 5,500 events in this time, about as many as one response can hold.
  defaultTimeoutMs: MINUTE_MS,
  compile(definition, context) {
    for (const name of context.fixed.filter((fixedName) => !Object.hasOwn(PROPERTIES, fixedName)))
      context
        .getChild('fixed', name)
        .reportDiagnostic(`A cloudtrail tool has no parameter ${name}.`, suggestName(name, Object.keys(PROPERTIES)));
    const templates = compileTargetTemplates(definition, context);
    const client = findClient('cloudtrail', getPackagePath()) as SdkClient;
    const actions = [{ name: LOOKUP_ACTION, client, operation: 'LookupEvents' }];
    const requirement = createFunctionRequirement({ toolType: 'cloudtrail', actions }, STATEMENTS, templates, context);
    const { target, needs } = buildTarget(requirement, STATEMENTS, templates);
    return [
      {
        name: context.name,
        description: 'Summarizes the CloudTrail management events that match all of the given filters.',
        parameters: { type: 'object', properties: PROPERTIES, additionalProperties: false },
        runner: 'cloudtrail',
        config: target,
        identity: templates,
        effect: 'read',
        needs,
      },
    ];
  },
};
