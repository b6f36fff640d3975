import type { Static } from 'typebox';
import type { CompiledAgent, ManifestBase } from '../../core/manifest/agent.ts';
import type { CompileContext } from '../../core/manifest/compile-context.ts';
import { RUN_SCOPE_NAMES } from '../../core/manifest/template.ts';
import type { Tool } from '../../core/manifest/tool.ts';
import type { ActionStep, Step } from '../../core/manifest/workflow.ts';
import { checkCondition } from '../../core/templates/compile.ts';
import type { ReferenceScope } from '../../core/templates/resolve-paths.ts';
import type { ValuePath } from '../../core/templates/syntax.ts';
import { isObject, type Json, type JsonObject, type JsonSchema } from '../../core/util/json.ts';
import { suggestName } from '../../core/util/suggest.ts';
import type { Compilation } from '../context.ts';
import { compileDuration } from '../duration.ts';
import { findIntendedKey } from '../key-hints.ts';
import type { ParsedSource } from '../parse/source.ts';
import { linkRuleResults, type ResultSources } from '../rule-results.ts';
import { checkKeys } from '../shape.ts';
import { type actionSchema, stepSchemas } from './schema.ts';
import { compileStepTool } from './step-tool.ts';
import { checkCases } from './switch-cases.ts';

/** Finds an agent by name or file path. Returns undefined after reporting a diagnostic. */
export type FindAgent = (reference: string, context: CompileContext) => CompiledAgent | undefined;

const STEP_ID_PATTERN = /^[A-Za-z][\w-]{0,47}$/;
const STEP_KINDS = Object.keys(stepSchemas) as Step['kind'][];

/** The values that a step's references can read. */
interface StepScope {
  /** The ids of the steps that may have run before this one. Compiling a step appends its id. */
  earlierStepIds: string[];
  /** The output schemas by step id. A loop uses a copy, since the outputs of its steps are lists outside the loop. */
  outputs: Map<string, JsonSchema>;
  isInLoop: boolean;
}

type StepDefinition<Kind extends Step['kind']> = Partial<Static<(typeof stepSchemas)[Kind]>>;

/** Compiles the steps of one workflow, and collects the tools and agents that they use. */
export class StepCompiler {
  readonly tools: Tool[] = [];
  readonly agents = new Map<string, CompiledAgent>();
  readonly #ids = new Set<string>();
  readonly #resultSources: ResultSources = new Map();
  readonly #source: ParsedSource;
  readonly #compilation: Compilation;
  readonly #workflow: Pick<ManifestBase, 'input' | 'retentionMs'>;
  readonly #findAgent: FindAgent;

  constructor(
    source: ParsedSource,
    compilation: Compilation,
    workflow: Pick<ManifestBase, 'input' | 'retentionMs'>,
    findAgent: FindAgent,
  ) {
    this.#source = source;
    this.#compilation = compilation;
    this.#workflow = workflow;
    this.#findAgent = findAgent;
  }

  createContext(path: ValuePath, scope: StepScope): CompileContext {
    return this.#compilation.createContext(this.#source, this.#getScopeNames(scope), path);
  }

  #getScopeNames(scope: StepScope): ReferenceScope {
    return {
      names: listRootNames(scope),
      steps: [...scope.earlierStepIds],
      input: this.#workflow.input,
      outputs: scope.outputs,
    };
  }

  compileSteps(definitions: unknown[], path: ValuePath, scope: StepScope): Step[] {
    return definitions.flatMap(
      (definition, index) => this.#compileStep(definition as Json, [...path, index], scope) ?? [],
    );
  }

  #compileStep(definition: Json, path: ValuePath, scope: StepScope): Step | undefined {
    const context = this.createContext(path, scope);
    const keys = isObject(definition) ? Object.keys(definition) : [];
    const kind =
      STEP_KINDS.find((key) => keys.includes(key)) ??
      STEP_KINDS.find((key) => keys.some((sourceKey) => findIntendedKey(sourceKey, [key])));
    if (!kind) {
      context.reportDiagnostic(
        'This step has no key that specifies its kind.',
        `Add one of: ${STEP_KINDS.join(', ')}.`,
      );
      return undefined;
    }
    const { validFields } = checkKeys(stepSchemas[kind], definition as JsonObject, context);
    const commonFields = { id: this.#assignId(validFields.id, kind, context.getChild('id')), if: validFields.if };
    if (validFields.if !== undefined) checkStepCondition(validFields.if, scope, context.getChild('if'));

    if (kind === 'switch')
      return { ...commonFields, ...this.#compileSwitch(validFields as StepDefinition<'switch'>, path, scope) };
    if (kind === 'forEach') {
      const {
        forEach = [],
        steps = [],
        concurrency = 1,
        once: isFirstItemOnly = false,
      } = validFields as StepDefinition<'forEach'>;
      const items = context.getChild('forEach').compileTemplate(forEach as Json);
      if ('literal' in items && !Array.isArray(items.literal))
        context
          .getChild('forEach')
          .reportDiagnostic('"forEach" is not a list.', 'Specify a reference, such as "{{input.items}}".');
      return {
        ...commonFields,
        kind,
        items,
        concurrency,
        once: isFirstItemOnly,
        steps: this.compileSteps(steps, [...path, 'steps'], {
          ...scope,
          outputs: new Map(scope.outputs),
          isInLoop: true,
        }),
      };
    }
    const action =
      kind === 'agent'
        ? this.#compileAgentStep(validFields as StepDefinition<'agent'>, context)
        : this.#compileToolStep(commonFields.id, validFields as StepDefinition<'tool'>, path, scope);
    scope.earlierStepIds.push(commonFields.id);
    const stepTools = this.tools.filter(({ name }) => name === commonFields.id);
    this.#resultSources.set(commonFields.id, kind === 'agent' ? kind : stepTools);
    const output = action.kind === 'agent' && this.agents.get(action.agent)?.manifest.output;
    if (output && 'schema' in output) scope.outputs.set(commonFields.id, output.schema);
    return { ...commonFields, ...action, ...this.#compileErrorHandling(validFields, path, scope) };
  }

  #assignId(explicitId: string | undefined, kind: string, context: CompileContext): string {
    let id = explicitId ?? kind;
    for (let suffix = 2; explicitId === undefined && this.#ids.has(id); suffix++) id = `${kind}-${suffix}`;
    if (!STEP_ID_PATTERN.test(id))
      context.reportDiagnostic(
        `"${id}" is not a valid step id.`,
        'Use at most 48 letters, digits, _ and -, starting with a letter.',
      );
    else if (this.#ids.has(id))
      context.reportDiagnostic(`Another step has the id "${id}".`, 'Use a unique id for each step.');
    this.#ids.add(id);
    return id;
  }

  /** A branch cannot reference another branch's steps. Steps after the switch can reference all of them. */
  #compileSwitch(
    { switch: selector = '', cases = {}, default: defaultSteps = [] }: StepDefinition<'switch'>,
    path: ValuePath,
    scope: StepScope,
  ) {
    const context = this.createContext([...path, 'switch'], scope);
    const template = context.compileTemplate(selector);
    if (selector && 'literal' in template)
      context.reportDiagnostic(
        '"switch" contains no reference, so its value is constant.',
        `Specify a reference, such as "{{${selector}}}".`,
      );
    checkCases(template, Object.keys(cases), this.#getScopeNames(scope), this.createContext([...path, 'cases'], scope));
    const initialStepIds = [...scope.earlierStepIds];
    const compileBranch = (definitions: unknown[], ...branchPath: ValuePath): Step[] => {
      const earlierStepIds = [...initialStepIds];
      const steps = this.compileSteps(definitions, [...path, ...branchPath], { ...scope, earlierStepIds });
      scope.earlierStepIds.push(...earlierStepIds.slice(initialStepIds.length));
      return steps;
    };
    return {
      kind: 'switch' as const,
      on: template,
      cases: Object.entries(cases).map(([value, steps]) => ({
        value,
        steps: compileBranch(steps ?? [], 'cases', value),
      })),
      default: compileBranch(defaultSteps, 'default'),
    };
  }

  #compileAgentStep(
    { agent: reference, input = '{{input}}', sessionId, attachments }: StepDefinition<'agent'>,
    context: CompileContext,
  ) {
    const agent = reference === undefined ? undefined : this.#findAgent(reference, context.getChild('agent'));
    if (agent) this.agents.set(agent.manifest.name, agent);
    return {
      kind: 'agent' as const,
      agent: agent?.manifest.name ?? '',
      input: context.getChild('input').compileTemplate(input as Json),
      sessionId: sessionId === undefined ? undefined : context.getChild('sessionId').compileTemplate(sessionId),
      attachments: attachments === undefined ? undefined : context.getChild('attachments').compileTemplate(attachments),
    };
  }

  #compileToolStep(
    id: string,
    { tool: definition, input = {} }: StepDefinition<'tool'>,
    path: ValuePath,
    scope: StepScope,
  ) {
    const context = this.createContext(path, scope);
    const options = { names: listRootNames(scope), retentionMs: this.#workflow.retentionMs, hasCostLimit: false };
    const tool =
      definition && STEP_ID_PATTERN.test(id)
        ? compileStepTool(id, definition as JsonObject, input as Json, options, context)
        : undefined;
    if (tool) {
      const earlierSources = [...this.#resultSources].filter(([stepId]) => scope.earlierStepIds.includes(stepId));
      linkRuleResults([tool], new Map(earlierSources), context.getChild('tool'));
      this.tools.push(tool);
    }
    return {
      kind: 'tool' as const,
      tool: tool?.name ?? id,
      input: context.getChild('input').compileTemplate(input as Json),
    };
  }

  #compileErrorHandling(
    { retry = false, onError = 'stop', alwaysOutput = false }: Partial<Static<typeof actionSchema>>,
    path: ValuePath,
    scope: StepScope,
  ): Pick<ActionStep, 'retry' | 'onError' | 'alwaysOutput'> {
    const { maxTries = 3, wait: retryDelay = '1s' } = typeof retry === 'object' ? retry : { maxTries: retry ? 3 : 1 };
    return {
      retry: {
        maxTries,
        waitMs: compileDuration('1h', retryDelay, this.createContext([...path, 'retry', 'wait'], scope)),
      },
      onError:
        typeof onError === 'string' ? onError : this.compileSteps(onError.steps, [...path, 'onError', 'steps'], scope),
      alwaysOutput,
    };
  }
}

function listRootNames({ isInLoop }: StepScope): string[] {
  return [...RUN_SCOPE_NAMES, 'steps', ...(isInLoop ? ['item'] : [])];
}

function checkStepCondition(expression: string, scope: StepScope, { reportDiagnostic }: CompileContext): void {
  checkCondition(expression, { names: listRootNames(scope), reportDiagnostic });
  for (const [, quotedId, unquotedId, field] of expression.matchAll(
    /(?<![\w.])steps\.(?:"([^"]+)"|(\w+))(?:\.(\w+))?/g,
  )) {
    const id = quotedId ?? unquotedId ?? '';
    if (!scope.earlierStepIds.includes(id))
      reportDiagnostic(
        `The condition reads "${id}", which is not an earlier step.`,
        suggestName(id, scope.earlierStepIds),
      );
    else if (field && !['status', 'text', 'output', 'error', 'responseMetadata'].includes(field)) {
      reportDiagnostic(
        `A step has no "${field}".`,
        `Write steps.${id}.output.${field}, or read its status, text or error.`,
      );
    }
  }
}
