import { z } from 'zod';
import { PAGE_DESCRIPTION, TOOL_DESCRIPTIONS } from '../workloads/tools.mjs';

/** Creates the 8 tools, in a form that each peer's `tool()` accepts. */
export function createTools(url) {
  return Object.entries(TOOL_DESCRIPTIONS).map(([name, description]) => ({
    name,
    description,
    schema: z.object({ page: z.number().describe(PAGE_DESCRIPTION) }),
    fetchPage: async ({ page }) => (await fetch(`${url}/tools/${name}?page=${page}`)).json(),
  }));
}

/** Creates a handler that calls `createAgent` once, as a Lambda function's module scope would. */
export function createHandler(createAgent) {
  let runTask;
  return ({ task, settings }) => {
    runTask ??= createAgent(settings);
    return runTask(task);
  };
}
