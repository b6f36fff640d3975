import { MessagesDeltaValue, StateSchema } from '@langchain/langgraph';
import { DynamoDBSaver } from '@rwai/langgraphjs-checkpoint-dynamodb';
import { createLangGraphAgent } from './langgraph-agent.mjs';
import { createHandler } from './shared.mjs';

export const handler = createHandler((settings) =>
  createLangGraphAgent(settings, {
    checkpointer: new DynamoDBSaver({
      clientConfig: { endpoint: settings.url },
      checkpointsTableName: 'checkpoints',
      writesTableName: 'writes',
    }),
    ...(settings.isDelta && { stateSchema: new StateSchema({ messages: MessagesDeltaValue }) }),
  }),
);
