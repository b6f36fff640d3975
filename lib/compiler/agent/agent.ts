import type { AgentManifest, RunLimits } from '../../core/manifest/agent.ts';
import type { CompileContext } from '../../core/manifest/compile-context.ts';
import type { ModelConfig } from '../../core/manifest/model.ts';
import { RUN_SCOPE_NAMES } from '../../core/manifest/template.ts';
import { isObject, type JsonObject } from '../../core/util/json.ts';
import { checkModelPrices, compileModel } from '../../models/define.ts';
import { checkEmbeddingsPrice } from '../../models/embeddings/define.ts';
import { compileOutput } from '../../models/structured-output/define.ts';
import { addSemanticSearch } from '../../tools/analyse-tool-result/define.ts';
import type { Compilation } from '../context.ts';
import { compileDuration } from '../duration.ts';
import { createInlineSource, type ParsedSource } from '../parse/source.ts';
import { compileRunnable } from '../runnable.ts';
import { checkSchedules } from '../schedules.ts';
import { checkKeys } from '../shape.ts';
import { compileTools } from '../tools.ts';
import { compileAgentVerdict } from '../verdict.ts';
import { checkExpress, DEFAULT_EXPRESS_TIMEOUT } from './express.ts';
import { compileInteractive, compileSession } from './interactive.ts';
import { compilePrefetch } from './prefetch.ts';
import { compileRetrieval } from './retrieval.ts';
import { compileReuse } from './reuse.ts';
import { type AgentDefinition, agentSchema } from './schema.ts';
import { compileTask } from './task.ts';

export interface AgentCompileOptions {
  /** The name to use if the definition has no `name`. */
  defaultName?: string;
  /** A model id that overrides the definition's `model`. */
  model?: string;
}

/** The returned manifest is valid only if `compilation` has no diagnostics. */
export function compileManifest(
  source: ParsedSource,
  compilation: Compilation,
  options: AgentCompileOptions,
): AgentManifest | undefined {
  if (source.value === undefined) return undefined;
  const rootContext = compilation.createContext(source, { names: RUN_SCOPE_NAMES });
  if (!isObject(source.value)) {
    rootContext.reportDiagnostic('An agent definition must be a map of keys.', 'Start with "model:" and "task:".');
    return undefined;
  }
  const { validFields, invalidKeys } = checkKeys(agentSchema, source.value, rootContext);
  const baseManifest = compileRunnable({ validFields, invalidKeys }, options.defaultName, rootContext);
  const { input, retentionMs } = baseManifest;
  const context = compilation.createContext(source, { names: RUN_SCOPE_NAMES, input });

  const isExpress = validFields.mode === 'express' || undefined;
  const limits = {
    ...compileLimits(
      { timeout: isExpress && DEFAULT_EXPRESS_TIMEOUT, ...validFields.limits },
      context.getChild('limits'),
    ),
    ...baseManifest.limits,
  };
  if (retentionMs <= limits.timeoutMs) {
    context
      .getChild('retention')
      .reportDiagnostic(
        `"retention" (${retentionMs} ms) does not exceed "limits.timeout" (${limits.timeoutMs} ms), so a run could be deleted before it ends.`,
        'Increase "retention", or decrease "limits.timeout".',
      );
  }
  const costLimitKey = (['maxCostUsd', 'dailyCostUsd', 'tenantDailyCostUsd'] as const).find(
    (key) => limits[key] !== undefined,
  );
  const initialDiagnosticCount = compilation.diagnostics.length;
  const model = selectModel(
    invalidKeys.has('model') ? undefined : validFields.model,
    options.model,
    context,
    compilation,
  );
  if (model && costLimitKey && compilation.diagnostics.length === initialDiagnosticCount)
    checkModelPrices(model, context.getChild('limits', costLimitKey));

  const interactive = compileInteractive(validFields.interactive, context.getChild('interactive'));
  const { longTerm: longTermMemory, embeddings, impliedTools } = compileRetrieval(validFields, context);
  if (costLimitKey && !longTermMemory) checkEmbeddingsPrice(embeddings, context.getChild('limits', costLimitKey));
  if (interactive)
    impliedTools.push({ tools: { save_summary_and_end_chat: null }, context: context.getChild('interactive') });
  const toolOptions = { names: RUN_SCOPE_NAMES, retentionMs, hasCostLimit: costLimitKey !== undefined };
  const diagnosticCountBeforeTools = compilation.diagnostics.length;
  const tools = compileTools(
    { tools: (validFields.tools ?? {}) as JsonObject, context: context.getChild('tools') },
    impliedTools,
    toolOptions,
  );
  // An invalid tool may be missing from `tools`, and would be reported again as unknown.
  const areToolsValid = !invalidKeys.has('tools') && compilation.diagnostics.length === diagnosticCountBeforeTools;
  const prefetch = compilePrefetch(
    invalidKeys.has('prefetch') ? undefined : validFields.prefetch,
    areToolsValid ? tools : undefined,
    context.getChild('prefetch'),
  );
  const output =
    validFields.output === undefined || invalidKeys.has('output')
      ? undefined
      : compileOutput(validFields.output, context.getChild('output'));

  const manifest = {
    ...baseManifest,
    kind: 'agent' as const,
    system: context.getChild('system').compileText(validFields.system ?? ''),
    ...compileTask(validFields.task, context.getChild('task')),
    tools: addSemanticSearch(tools, embeddings),
    prefetch,
    longTerm: longTermMemory,
    output,
    verdict: invalidKeys.has('output')
      ? undefined
      : compileAgentVerdict(validFields.verdict, output, context.getChild('verdict')),
    feedbackExampleCount: validFields.feedback === false ? 0 : validFields.feedback?.examples,
    limits,
    session: compileSession(validFields.memory?.session, retentionMs, context.getChild('memory', 'session')),
    interactive,
    express: isExpress,
  };
  // An invalid output would also be reported as a missing verdict.
  const reuseDefinition = validFields.feedback && !invalidKeys.has('output') && validFields.feedback.reuse;
  const reuse = reuseDefinition
    ? compileReuse(reuseDefinition, manifest, context.getChild('feedback', 'reuse'))
    : undefined;
  if (isExpress) checkExpress(manifest, context.getChild('mode'));
  compilation.checkUnresolvedReferences(source.value, rootContext);
  // An invalid reference or trigger would otherwise be reported twice.
  if (compilation.diagnostics.length === 0) checkSchedules(manifest, context.getChild('triggers'));
  return model && { ...manifest, model, reuse };
}

function compileLimits(definition: NonNullable<AgentDefinition['limits']>, context: CompileContext): RunLimits {
  const {
    maxSteps = 10,
    maxToolCalls = 100,
    timeout = '15m',
    maxCostUsd,
    dailyCostUsd,
    tenantDailyCostUsd,
  } = definition;
  const timeoutMs = compileDuration('24h', timeout, context.getChild('timeout'));
  return { maxSteps, maxToolCalls, timeoutMs, maxCostUsd, dailyCostUsd, tenantDailyCostUsd };
}

/**
 * An override inherits no settings from `definition`: the API key would go to the wrong host, and the price would
 * be wrong.
 */
function selectModel(
  definition: AgentDefinition['model'] | undefined,
  overrideModelId: string | undefined,
  context: CompileContext,
  compilation: Compilation,
): ModelConfig | undefined {
  const id = typeof definition === 'object' ? definition.id : definition;
  if (overrideModelId !== undefined && overrideModelId !== id) {
    return compileModel(
      overrideModelId,
      compilation.createContext(createInlineSource(overrideModelId, '--model'), { names: [] }),
    );
  }
  return definition === undefined ? undefined : compileModel(definition, context.getChild('model'));
}
