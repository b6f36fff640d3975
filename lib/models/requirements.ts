import type { ModelConfig } from '../core/manifest/model.ts';
import type { ResourceRequirement } from '../core/manifest/requirements.ts';
import { getCatalogName, PROFILE_PREFIX_PATTERN, parseArn } from './model-id.ts';

const BEDROCK_ARN_PREFIX = `arn:\${AWS::Partition}:bedrock`;
const REGION_ARN_PREFIX = `${BEDROCK_ARN_PREFIX}:\${AWS::Region}`;
const ACCOUNT_ARN_PREFIX = `${REGION_ARN_PREFIX}:\${AWS::AccountId}`;
/** Bedrock's model cards for Grok, and for GPT other than gpt-oss, also require access to the default project. */
const PROJECT_MODEL_PATTERN = /(^|\.)(openai\.gpt-\d|xai\.)/;

/** Returns the resource requirements of one model, excluding its fallbacks. */
export function getModelRequirements(
  config: Pick<ModelConfig, 'provider' | 'name' | 'apiKey' | 'guardrail'>,
): ResourceRequirement[] {
  const { provider, name, apiKey, guardrail } = config;
  if (provider !== 'bedrock') return apiKey ? [{ kind: 'secret', name: apiKey.secret }] : [];
  const actions = ['bedrock:InvokeModel', 'bedrock:InvokeModelWithResponseStream'];
  const requirements: ResourceRequirement[] = [
    { kind: 'iam', actions, resources: [...getModelArns(name), ...getProjectArns(name)] },
  ];
  if (guardrail) {
    const arn = guardrail.id.startsWith('arn:') ? guardrail.id : `${ACCOUNT_ARN_PREFIX}:guardrail/${guardrail.id}`;
    requirements.push({ kind: 'iam', actions: ['bedrock:ApplyGuardrail'], resources: [arn] });
  }
  return requirements;
}

/** An inference profile routes to other regions, so the caller needs permission for its model in each of them. */
function getModelArns(name: string): string[] {
  const arn = parseArn(name);
  // This ARN does not identify the underlying foundation model.
  if (arn?.kind === 'application-inference-profile') return [name, `${BEDROCK_ARN_PREFIX}:*::foundation-model/*`];
  const catalogId = getCatalogName(name);
  if (!PROFILE_PREFIX_PATTERN.test(catalogId)) return [arn ? name : `${REGION_ARN_PREFIX}::foundation-model/${name}`];
  const model = `foundation-model/${catalogId.replace(PROFILE_PREFIX_PATTERN, '')}`;
  return [
    arn ? name : `${ACCOUNT_ARN_PREFIX}:inference-profile/${name}`,
    `${BEDROCK_ARN_PREFIX}:*::${model}`,
    ...(catalogId.startsWith('global.') ? [`${BEDROCK_ARN_PREFIX}:::${model}`] : []),
  ];
}

function getProjectArns(name: string): string[] {
  if (!PROJECT_MODEL_PATTERN.test(getCatalogName(name))) return [];
  const region = parseArn(name)?.region || `\${AWS::Region}`;
  return [`${BEDROCK_ARN_PREFIX}:${region}:\${AWS::AccountId}:project/default`];
}
