import { createFilesystemMiddleware } from 'deepagents';
import { bedrockPromptCachingMiddleware } from 'langchain';
import { createLangGraphAgent } from './langgraph-agent.mjs';
import { createHandler } from './shared.mjs';

// This agent has no checkpointer, since its files are graph state and would exceed DynamoDB's item size limit.
export const handler = createHandler((settings) =>
  createLangGraphAgent(settings, {
    // The middleware's grep and previews are line-based.
    toText: ({ ticket, events }) => [{ ticket }, ...events].map((row) => JSON.stringify(row)).join('\n'),
    middleware: [createFilesystemMiddleware({ tools: ['read_file', 'grep'] }), bedrockPromptCachingMiddleware()],
  }),
);
