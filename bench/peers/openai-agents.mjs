import { Agent, OpenAIProvider, Runner, setTracingDisabled, tool } from '@openai/agents';
import { MAX_STEPS, OPENAI_MODEL, SYSTEM_PROMPT } from '../workloads/tools.mjs';
import { createHandler, createTools } from './shared.mjs';

setTracingDisabled(true);

export const handler = createHandler(({ url, modelUrl }) => {
  const modelProvider = new OpenAIProvider({ baseURL: `${modelUrl}/v1`, apiKey: 'scripted' });
  const runner = new Runner({ modelProvider, tracingDisabled: true });
  const tools = createTools(url).map(({ name, description, schema, fetchPage }) =>
    tool({ name, description, parameters: schema, execute: fetchPage }),
  );
  const agent = new Agent({ name: 'bench', model: OPENAI_MODEL, instructions: SYSTEM_PROMPT, tools });
  return async (task) => (await runner.run(agent, task, { maxTurns: MAX_STEPS })).finalOutput;
});
