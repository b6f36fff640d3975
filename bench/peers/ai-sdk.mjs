import { createAiSdkAgent } from './ai-sdk-agent.mjs';
import { createHandler } from './shared.mjs';

export const handler = createHandler(createAiSdkAgent);
