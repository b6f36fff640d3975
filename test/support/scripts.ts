/** Creates a script that returns `replies` in order, and then repeats the last one. */
export const createReplyScript =
  (...replies) =>
  ({ step }) =>
    replies[Math.min(step, replies.length) - 1];

export const createToolCallReply = (tool, input = {}) => ({ calls: [{ tool, input }] });

export const listToolCalls = (result) => result.steps.flatMap((step) => step.toolCalls);

/** An http tool on a loopback server. */
export const createHttpTool = (url, overrides = {}) => ({
  type: 'http',
  url,
  allowPrivate: true,
  parameters: { type: 'object', properties: { id: { type: 'string' } } },
  ...overrides,
});
