// The example agent and its script as they were at commit 4a00256, with two model calls. The workload is fixed, so that
// a change to the example cannot change a comparison with that commit.

const createLookupTool = (file, description, name, schema) => ({
  type: 'code',
  file: `./guardduty-triage/${file}`,
  description,
  effect: 'read',
  parameters: { type: 'object', required: [name], properties: { [name]: schema } },
});

export const TRIAGE_AGENT = {
  description: 'Says whether a GuardDuty finding is a real threat, and what to do next.',
  model: 'bedrock/us.anthropic.claude-sonnet-5',
  system:
    'You triage Amazon GuardDuty findings for a security team.\n' +
    'Look up the affected resource and each remote address before you decide.\n' +
    'Call a finding a false positive only when a tool result explains it. If the evidence is thin, ask for a review.\n',
  task: 'Triage this finding: {{input.detail}}',
  input: { type: 'object', required: ['detail'], properties: { detail: { type: 'object' } } },
  tools: {
    lookup_asset: createLookupTool(
      'lookup-asset.ts',
      'The owner, environment and purpose of an instance, user or bucket.',
      'id',
      { type: 'string', description: 'An instance id, user name or bucket name' },
    ),
    lookup_address: createLookupTool(
      'lookup-address.ts',
      'Whether an IP address is on one of our own networks, such as a scanner or the VPN.',
      'ip',
      { type: 'string' },
    ),
    calculator: { type: 'calculator' },
  },
  output: {
    schema: {
      type: 'object',
      additionalProperties: false,
      required: ['verdict', 'confidence', 'summary', 'actions'],
      properties: {
        verdict: { enum: ['true_positive', 'false_positive', 'needs_review'] },
        confidence: { type: 'integer', minimum: 0, maximum: 100 },
        summary: { type: 'string' },
        actions: { type: 'array', items: { type: 'string' } },
      },
    },
  },
  limits: { maxSteps: 6, maxConcurrentRuns: 10 },
  triggers: [{ type: 'guardduty', minSeverity: 'medium', dedupe: { window: '6h' } }],
};

export function createTriageScript({ detail }) {
  const { ipAddressV4: ip } = Object.values(detail.service.action).find(
    (action) => action.remoteIpDetails,
  ).remoteIpDetails;
  return ({ step, results }) => {
    if (step === 1) {
      const calls = [
        { tool: 'lookup_asset', input: { id: detail.resource.instanceDetails.instanceId } },
        { tool: 'lookup_address', input: { ip } },
      ];
      return { text: 'I will look up the resource and the remote address.', calls };
    }
    const [asset, network] = results.map(({ value }) => value);
    const summary = `${ip} is ours: ${network.name}. ${asset.id} is a ${asset.environment} ${asset.purpose}.`;
    const actions = [`Add ${network.range} to the GuardDuty trusted IP list.`];
    return { json: { verdict: 'false_positive', confidence: 90, summary, actions } };
  };
}
