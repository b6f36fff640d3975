import { Type } from 'typebox';
import type { ResourceRequirement } from '../../core/manifest/requirements.ts';
import { checkEmbeddingsPrice } from '../../models/embeddings/define.ts';
import type { Datasource } from '../../retrieval/knowledge/datasource.ts';
import type { ToolType } from '../tool-type.ts';

const KNOWLEDGE_BASE_ARN_PREFIX = `arn:\${AWS::Partition}:bedrock:\${AWS::Region}:\${AWS::AccountId}:knowledge-base`;

const schema = Type.Object({ config: Type.Unsafe<Datasource>({}) });

export const knowledgeType: ToolType<typeof schema> = {
  schema,
  isInternal: true,
  hasSmallResults: true,
  compile({ config }, context) {
    if (context.hasCostLimit) checkEmbeddingsPrice(config.embeddings, context);
    return [
      {
        name: context.name,
        description: `Searches "${config.name}" and gives the best passages, with their source titles.`,
        parameters: { type: 'object', required: ['query'], properties: { query: { type: 'string' } } },
        runner: 'knowledge',
        config,
        identity: { ...config, embeddings: config.embeddings?.tag, asset: undefined },
        effect: 'read',
        needs: [...listRequirements(config), ...(config.embeddings?.model.needs ?? [])],
      },
    ];
  },
};

function listRequirements(source: Datasource): ResourceRequirement[] {
  if ('text' in source) return [];
  if ('asset' in source) return [{ kind: 'asset', asset: source.asset }];
  const arn = source.region ? source.knowledgeBase : `${KNOWLEDGE_BASE_ARN_PREFIX}/${source.knowledgeBase}`;
  return [{ kind: 'iam', actions: ['bedrock:Retrieve'], resources: [arn] }];
}
