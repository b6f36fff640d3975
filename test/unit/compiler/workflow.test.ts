import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import aslValidator from 'asl-validator';
import { compileFile, compilePath } from '../../../lib/compiler/index.ts';
import { buildStateMachine } from '../../../statemachines/index.ts';
import { MODEL } from '../../support/agent.ts';
import { createTempDirectory } from '../../support/files.ts';

const agentYaml = `model: ${MODEL}\ntask: Go.\n`;
const compileYaml = (text, files) =>
  compileFile(join(createTempDirectory({ 'flow.yaml': text, 'judge.yaml': agentYaml, ...files }), 'flow.yaml'));
function listDiagnostics(text, files) {
  try {
    compileYaml(text, files);
    return [];
  } catch (error) {
    return error.diagnostics.map(({ line, message, suggestion }) => `${line}: ${message} ${suggestion}`);
  }
}

const ALL_STEP_KINDS_YAML = `
steps:
  - id: triage
    agent: judge
    retry: { maxTries: 3, wait: 1s }
    onError: { steps: [{ id: page, tool: { type: http, method: POST, url: "https://example.com" }, input: { why: "{{steps.triage.error}}" } }] }
  - switch: "{{steps.triage.output.verdict}}"
    cases:
      benign:
        - id: archive
          if: steps.triage.output.confidence >= \`90\`
          tool: { type: aws, action: securityhub:BatchUpdateFindings }
          input: { FindingIdentifiers: "{{input.ids}}", Workflow: { Status: SUPPRESSED } }
    default:
      - forEach: "{{steps.triage.output.actions}}"
        steps: [{ id: ticket, tool: { type: http, method: POST, url: "https://example.com" }, input: { title: "{{item.title}}" } }]
result: "{{steps.triage.output}}"
`;

test('a workflow compiles to valid States Language, with a state named for each step', () => {
  const { manifest, agents } = compileYaml(ALL_STEP_KINDS_YAML);
  const stateMachine = buildStateMachine(manifest, {
    partition: 'aws',
    getFunctionArn: (name) => `arn:aws:lambda:us-east-1:111122223333:function:${name}`,
  });
  expect(aslValidator(stateMachine).errorsText()).toBe('');
  expect(Object.keys(stateMachine.States)).toEqual(
    expect.arrayContaining(['triage', 'page', 'switch', 'archive', 'forEach']),
  );
  expect(stateMachine.States['forEach: items'].ItemProcessor.StartAt).toBe('ticket');
  expect(agents.map((agent) => agent.manifest.name)).toEqual(['judge']);
  expect(manifest.tools.map(({ approval }) => approval.when)).toEqual(['never', 'never', 'never']);
});

test('reports all diagnostics together, sorted by line', () => {
  const text = `steps:
  - { id: a, agent: judge, input: "{{steps.b.text}}" }
  - { id: b, agent: jugde }
  - { id: b, agent: judge, if: "steps.c.output" }
  - { id: d, agent: judge, retries: 3 }
  - { id: e }
`;
  expect(listDiagnostics(text)).toEqual([
    expect.stringMatching(/^2: .*"b", which is not an earlier step/),
    expect.stringMatching(/^3: .*jugde.*Did you mean "judge"/),
    expect.stringMatching(/^4: Another step has the id "b"/),
    expect.stringMatching(/^4: .*"c", which is not an earlier step/),
    expect.stringMatching(/^5: "retries" is not a valid key.*"retry"/),
    expect.stringMatching(/^6: This step has no key that specifies its kind/),
  ]);
});

test('reports a reference to a step in another switch case', () => {
  const text = `steps:
  - switch: "{{input.kind}}"
    cases:
      a: [{ id: a, agent: judge }]
      b: [{ id: b, agent: judge, input: "{{steps.a.text}}" }]
`;
  expect(listDiagnostics(text)).toEqual([expect.stringMatching(/^5: .*not an earlier step/)]);
});

test("reports the diagnostics of a step's agent, and rejects a workflow as a step", () => {
  expect(listDiagnostics('steps: [{ agent: bad }]', { 'bad.yaml': `model: ${MODEL}\ntask: ""` })).toEqual([
    expect.stringContaining('blank'),
  ]);
  expect(listDiagnostics('steps: [{ agent: flow }]')).toEqual([expect.stringContaining('is a workflow')]);
});

test('compiles a directory of agents and workflows, and resolves an agent by name', () => {
  const directory = createTempDirectory({
    'flow.yaml': 'steps: [{ agent: named }]',
    'other.yaml': `name: named\n${agentYaml}`,
  });
  expect(compilePath(directory).map(({ manifest }) => [manifest.kind, manifest.name])).toEqual([
    ['workflow', 'flow'],
    ['agent', 'named'],
  ]);
});

test("reports a field or a switch case that an agent's output schema excludes", () => {
  const files = { 'judge.yaml': `${agentYaml}output: { fields: { kind: { enum: [refund, other] } } }` };
  const text = `steps:
  - { id: a, agent: judge }
  - { switch: "{{steps.a.output.knd}}", cases: { refund: [] } }
  - { switch: "{{steps.a.output.kind}}", cases: { refunds: [], other: [] } }
  - { switch: "{{steps.a.output.kind ?? 'none'}}", cases: { none: [] } }
  - forEach: "{{input.items}}"
    steps: [{ id: b, agent: judge }, { agent: judge, input: "{{steps.b.output.knd}}" }]
result: "{{steps.b.output[0].kind}}"
`;
  expect(listDiagnostics(text, files)).toEqual([
    expect.stringMatching(/^3: .*output does not allow. Did you mean "kind"/),
    expect.stringMatching(/^4: .*does not include "refunds". Did you mean "refund"/),
    expect.stringMatching(/^7: .*Did you mean "kind"/),
  ]);
});
