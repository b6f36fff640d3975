import { listEnumValues } from '../core/json-schema/enum-values.ts';
import type { CompiledAgent, OutputSpec, VerdictSpec } from '../core/manifest/agent.ts';
import type { CompileContext } from '../core/manifest/compile-context.ts';
import type { Template } from '../core/manifest/template.ts';
import { flattenSteps, type Step, type WorkflowManifest } from '../core/manifest/workflow.ts';
import { findQueryError } from '../core/templates/query.ts';
import {
  getRootIdentifiers,
  parseExpression,
  ROOT_SCOPE,
  toValuePath,
  type ValuePath,
} from '../core/templates/syntax.ts';
import { isObject } from '../core/util/json.ts';
import { suggestName } from '../core/util/suggest.ts';
import { DEFAULT_VERDICT_QUERY } from '../runs/projections/verdict.ts';

const QUERY_SUGGESTION = 'Specify a path in "output" or "text" without {{ }}, such as verdict: output.decision.';

/** A path in the output of an agent. */
interface OutputLocation {
  output: OutputSpec | undefined;
  path: ValuePath;
}

export function compileAgentVerdict(
  query: string | undefined,
  output: OutputSpec | undefined,
  context: CompileContext,
): VerdictSpec | undefined {
  return compileVerdict(query, (path) => ({ output, path }), context);
}

export function compileWorkflowVerdict(
  query: string | undefined,
  { steps, result }: Pick<WorkflowManifest, 'steps' | 'result'>,
  agents: ReadonlyMap<string, CompiledAgent>,
  context: CompileContext,
): VerdictSpec | undefined {
  const locateStepOutput = (step: Step | undefined, path: ValuePath): OutputLocation | undefined =>
    step?.kind === 'agent' ? { output: agents.get(step.agent)?.manifest.output, path } : undefined;
  const locateResultOutput = (resultTemplate: Template, path: ValuePath): OutputLocation | undefined => {
    const [root, id, field, ...outputPath] = toScopePath(resultTemplate, path) ?? [];
    if (root !== 'steps' || field !== 'output') return undefined;
    const step = flattenSteps(steps).find(({ step, loops }) => step.id === id && loops.length === 0)?.step;
    return locateStepOutput(step, outputPath);
  };
  // If the last step has a condition, the result may be the output of an earlier step.
  const resultStep = steps.at(-1)?.if === undefined ? steps.at(-1) : undefined;
  return compileVerdict(
    query,
    (path) => (result ? locateResultOutput(result, path) : locateStepOutput(resultStep, path)),
    context,
  );
}

/** Returns undefined for the default query with no known values, so that such a manifest has no `verdict`. */
function compileVerdict(
  query: string = DEFAULT_VERDICT_QUERY,
  locateOutput: (path: ValuePath) => OutputLocation | undefined,
  context: CompileContext,
): VerdictSpec | undefined {
  const syntaxError = findQueryError(query);
  if (syntaxError) {
    context.reportDiagnostic(`"verdict" is not valid JMESPath: ${syntaxError}.`, QUERY_SUGGESTION);
    return undefined;
  }
  const tree = parseExpression(query);
  for (const name of getRootIdentifiers(tree).filter((name) => !['output', 'text', ROOT_SCOPE].includes(name)))
    context.reportDiagnostic(`"verdict" reads "${name}", which is not in scope.`, QUERY_SUGGESTION);

  const [root, ...path] = toValuePath(tree) ?? [];
  const location = root === 'output' ? locateOutput(path) : undefined;
  const schema = location?.output && 'schema' in location.output ? location.output.schema : undefined;
  const values = location && schema && listEnumValues(schema, location.path);
  if (query === DEFAULT_VERDICT_QUERY) return values && { values };
  if (location && !values) checkOutputProperty(location, context);
  return { query, values };
}

/** Reports a query that would select nothing in every run. */
function checkOutputProperty({ output, path: [name] }: OutputLocation, { reportDiagnostic }: CompileContext): void {
  if (!output) {
    reportDiagnostic('"verdict" reads the output of an agent that has no "output".', 'Add "output", or read "text".');
    return;
  }
  const properties = 'schema' in output ? output.schema.properties : undefined;
  if (typeof name === 'string' && isObject(properties) && !Object.hasOwn(properties, name))
    reportDiagnostic(
      `"verdict" reads "${name}", which the output schema does not declare.`,
      suggestName(name, Object.keys(properties)),
    );
}

/** Returns the scope path that supplies `path` in the value of `template`, if a single reference does. */
function toScopePath(template: Template | undefined, path: ValuePath): ValuePath | undefined {
  if (template && 'object' in template) return toScopePath(template.object[String(path[0])], path.slice(1));
  const [reference, ...otherParts] = template && 'text' in template ? template.text : [];
  if (typeof reference !== 'object' || otherParts.length > 0) return undefined;
  const referencePath = toValuePath(parseExpression(reference.expression));
  return referencePath && [...referencePath, ...path];
}
