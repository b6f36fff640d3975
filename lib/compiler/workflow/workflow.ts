import type { CompiledAgent } from '../../core/manifest/agent.ts';
import { RUN_SCOPE_NAMES } from '../../core/manifest/template.ts';
import { flattenSteps, type WorkflowManifest } from '../../core/manifest/workflow.ts';
import { computeFingerprint } from '../../core/util/hash.ts';
import type { Json, JsonObject } from '../../core/util/json.ts';
import type { Compilation } from '../context.ts';
import type { ParsedSource } from '../parse/source.ts';
import { compileRunnable } from '../runnable.ts';
import { checkKeys } from '../shape.ts';
import { compileWorkflowVerdict } from '../verdict.ts';
import { markAttachedTools } from './attached-steps.ts';
import { workflowSchema } from './schema.ts';
import { type FindAgent, StepCompiler } from './steps.ts';

/** A state machine definition is limited to 1 MB, and each step adds about 2 KB. */
const MAX_STEPS = 100;

export interface WorkflowCompileOptions {
  defaultName?: string;
  findAgent: FindAgent;
}

/** The returned manifest is valid only if `compilation` has no diagnostics. */
export function compileWorkflow(
  source: ParsedSource,
  compilation: Compilation,
  { defaultName, findAgent }: WorkflowCompileOptions,
): { manifest: WorkflowManifest; agents: CompiledAgent[] } {
  const rootContext = compilation.createContext(source, { names: RUN_SCOPE_NAMES });
  const validation = checkKeys(workflowSchema, source.value as JsonObject, rootContext);
  const baseManifest = compileRunnable(validation, defaultName, rootContext);
  const { steps: definitions, result } = validation.validFields;
  if (definitions?.length === 0)
    rootContext.getChild('steps').reportDiagnostic('There are no steps.', 'Add one, such as - agent: my-agent.');

  const compiler = new StepCompiler(source, compilation, baseManifest, findAgent);
  const topLevelScope = { earlierStepIds: [], outputs: new Map(), isInLoop: false };
  const steps = compiler.compileSteps(definitions ?? [], ['steps'], topLevelScope);
  const stepCount = flattenSteps(steps).length;
  if (stepCount > MAX_STEPS)
    rootContext
      .getChild('steps')
      .reportDiagnostic(`There are ${stepCount} steps, and the limit is ${MAX_STEPS}.`, 'Split the workflow.');
  const resultTemplate =
    result === undefined
      ? undefined
      : compiler.createContext(['result'], topLevelScope).compileTemplate(result as Json);
  const verdict = compileWorkflowVerdict(
    validation.validFields.verdict,
    { steps, result: resultTemplate },
    compiler.agents,
    rootContext.getChild('verdict'),
  );
  compilation.checkUnresolvedReferences(source.value as JsonObject, rootContext);
  return {
    manifest: {
      ...baseManifest,
      kind: 'workflow',
      steps,
      result: resultTemplate,
      verdict,
      tools: markAttachedTools(compiler.tools, steps, compiler.agents),
      agentHashes: Object.fromEntries(
        compiler.agents.values().map(({ manifest }) => [manifest.name, computeFingerprint(manifest)]),
      ),
    },
    agents: [...compiler.agents.values()],
  };
}
