// The definitions that were deployed when format-1-tenants/ was written. They and that directory must never change.
const AGENT = {
  model: 'bedrock/us.anthropic.claude-sonnet-5',
  task: '{{input.say}}',
  tools: { runs: null, run_code: null },
  retention: '3650d',
};

export const FILES = {
  'shared.json': { ...AGENT, memory: { session: true, longTerm: true } },
  'scoped.json': {
    ...AGENT,
    memory: {
      session: { id: '{{context.tenant}}/{{context.customerId}}' },
      longTerm: { scope: '{{context.tenant}}' },
    },
  },
  'org.json': { ...AGENT, memory: { session: true, longTerm: true } },
  'flow.json': { steps: [{ id: 'ask', agent: 'org' }], retention: '3650d' },
};

export const ORIGINS = Object.fromEntries(Object.keys(FILES).map((file) => [file.replace('.json', ''), { file }]));
