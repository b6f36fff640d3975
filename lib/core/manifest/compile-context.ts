import type { Json, JsonSchema } from '../util/json.ts';
import type { Asset } from './requirements.ts';
import type { Template, TextTemplate } from './template.ts';

/**
 * A location in a definition file, passed to the code that compiles the value at that location. No method throws: each
 * reports a diagnostic and returns a placeholder, so that one compilation reports all errors.
 */
export interface CompileContext {
  /** The directory of the definition file, against which relative paths resolve. */
  readonly directory: string;
  /** Returns the context of the key or list item at `path`, relative to this location. */
  getChild(...path: (string | number)[]): CompileContext;
  /** Returns a context of the same location, whose references can also read `name`. */
  addRootIdentifier(name: string): CompileContext;
  /** `message` states the error and `suggestion` the fix. Each is a full sentence. */
  reportDiagnostic(message: string, suggestion: string): void;
  /** If a variable supplied a number here, returns its other form: the text of `12`, or the number of `"1.10"`. */
  getAlternateValue?(): Json | undefined;
  /** Compiles the references in a value. */
  compileTemplate(value: Json): Template;
  /** `names` overrides the root identifiers that are in scope. */
  compileText(value: string, names?: string[]): TextTemplate;
  /** Validates a JSON Schema. `value` is the schema or the path of its file. */
  compileSchema(value: JsonSchema | string): JsonSchema;
  /** Parses a JSON or YAML file. Returns undefined after reporting a diagnostic. */
  readData(path: string): Json | undefined;
  /** Converts a duration such as `30s` or `1h 30m` to milliseconds. */
  parseDuration(value: string | number): number;
  /** Returns the asset's hash. */
  addAsset(asset: Asset): string;
}
