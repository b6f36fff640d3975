import type { Static, TObject } from 'typebox';
import type { CompileContext } from '../core/manifest/compile-context.ts';
import type { Tool } from '../core/manifest/tool.ts';
import type { JsonObject } from '../core/util/json.ts';

/** The output of `ToolType.compile`. The compiler adds the keys that all tools share. */
export type ToolDraft<Config = unknown> = Pick<
  Tool<Config>,
  | 'name'
  | 'description'
  | 'parameters'
  | 'runner'
  | 'config'
  | 'discovers'
  | 'ends'
  | 'effect'
  | 'needs'
  | 'references'
  | 'argumentNames'
  | 'serverDefaults'
  | 'unusedFixed'
  | 'urlArgument'
  | 'format1Asset'
> & {
  /**
   * The input of `Tool.definitionHash`. Set it if `config` contains values from Stepagent or a library, such as a
   * wrapper's hash or a model's price, since an upgrade must not invalidate pending calls.
   * @default `config`, and `parameters` if the author declared them
   */
  identity?: unknown;
};

export interface ToolCompileContext extends CompileContext {
  /** The tool's key under `tools`. */
  readonly name: string;
  /** The names under `fixed`. The compiler removes them from each draft's `parameters`. */
  readonly fixed: string[];
  readonly timeoutMs: number;
  /** Whether the author wrote a `description`. */
  readonly hasDescription: boolean;
  /** The agent has a cost limit, so every billed call of this tool requires a known price. */
  readonly hasCostLimit: boolean;
}

/** One value of `type:` in an agent file. */
export interface ToolType<Schema extends TObject = TObject> {
  /** The keys that this type adds to the shared ones. */
  schema: Schema;
  /** @default 30 seconds */
  defaultTimeoutMs?: number;
  /** The tool's results are always short, so an agent does not need `analyse_tool_result` for them. */
  hasSmallResults?: boolean;
  /**
   * Whether a definition without `parameters` gets generated ones. If not, a workflow step declares its input's keys.
   */
  hasImplicitParameters?(definition: JsonObject): boolean;
  /** The tool is added by another key of the agent file, and cannot be listed under `tools`. */
  isInternal?: boolean;
  /**
   * `definition` has been validated against `schema`. A draft's `description` is generated, and the author's is
   * appended to it. Its `effect` is `write` unless the tool is known to be a read, and the author's `effect` overrides
   * it.
   */
  compile(definition: Static<Schema>, context: ToolCompileContext): ToolDraft[];
}
