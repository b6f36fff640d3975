// The definitions that were deployed when format-1/ was written. They and that directory must never change.
export const FILES = {
  'flow.json': {
    steps: [
      { id: 'ask', agent: 'keeper' },
      { id: 'double', tool: { type: 'calculator' }, input: { expression: '{{steps.ask.text}} * 2' } },
    ],
    retention: '3650d',
  },
  'keeper.json': {
    model: 'bedrock/us.anthropic.claude-sonnet-5',
    task: '{{input.say}}',
    tools: { input_lookup: null, calculator: { approval: 'required' } },
    memory: { session: true, longTerm: true },
    retention: '3650d',
  },
};

export const ORIGINS = { flow: { file: 'flow.json' }, keeper: { file: 'keeper.json' } };
