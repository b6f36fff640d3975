import { experimental_codeModeTool as codeModeTool } from '@ai-sdk/code-mode';
import { LARGE_RESULT_TOOL_NAME } from '../workloads/tools.mjs';
import { createAiSdkAgent } from './ai-sdk-agent.mjs';
import { createHandler } from './shared.mjs';

export const handler = createHandler((settings) =>
  createAiSdkAgent(settings, {
    tools: { code_mode: codeModeTool() },
    experimental_toolCallers: { [LARGE_RESULT_TOOL_NAME]: ['code_mode'] },
  }),
);
