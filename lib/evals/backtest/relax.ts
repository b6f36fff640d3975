import { type CompiledDefinition, flattenSteps, type Manifest } from '../../core/manifest/workflow.ts';
import { omitFixedArguments } from '../../engine/policy/deployed-tools.ts';
import { type ApprovalStub, type TestCase, toArray } from '../schema.ts';
import { listManifests } from '../validate-case.ts';

/**
 * Relaxes the argument matching of the stubs in `testCase`, so that they match the calls of a changed definition. The
 * stubs of a workflow's write step match any arguments, because those usually contain model-generated text.
 */
export function relaxRecordedCalls(testCase: TestCase, compiledDefinition: CompiledDefinition): TestCase {
  const tools = { ...testCase.tools };
  const approvals = { ...testCase.approvals };
  for (const manifest of listManifests(compiledDefinition)) {
    for (const tool of manifest.tools) {
      const isWriteStep = manifest.kind === 'workflow' && tool.effect === 'write';
      const addFallbacks = <T extends { args?: object }>(stubs: T[]): T[] =>
        isWriteStep ? [...stubs, ...stubs.map((stub) => ({ ...stub, args: undefined }))] : stubs;
      if (Object.hasOwn(tools, tool.name)) tools[tool.name] = addFallbacks(toArray(tools[tool.name]));
      const decisions = approvals[tool.name];
      if (typeof decisions !== 'object') continue;
      // A `fixed` value may depend on the stage or the run.
      const omitStubFixedArguments = (stub: ApprovalStub): ApprovalStub => ({
        ...stub,
        args: stub.args && omitFixedArguments(tool, stub.args),
      });
      approvals[tool.name] = addFallbacks(toArray(decisions).map(omitStubFixedArguments));
    }
  }
  return { ...testCase, tools, approvals };
}

/** Mutates `manifest` for the replay of a test case, so the caller must pass a copy. */
export function prepareBacktestManifest(manifest: Manifest, { tools, approvals }: TestCase): void {
  if (manifest.kind === 'agent') {
    // Saving the run to long-term memory would call the embeddings model.
    manifest.longTerm = undefined;
    return;
  }
  // A changed verdict may select a write step that the stored run never reached. Its error must not hide that verdict.
  const recordedNames = Object.keys({ ...tools, ...approvals });
  const isUnrecordedWrite = (toolName: string): boolean =>
    !recordedNames.includes(toolName) &&
    manifest.tools.some(({ name, effect }) => name === toolName && effect === 'write');
  for (const { step } of flattenSteps(manifest.steps))
    if (step.kind === 'tool' && step.onError === 'stop' && isUnrecordedWrite(step.tool)) step.onError = 'continue';
}
