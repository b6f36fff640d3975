import { type RawReference, scanReferences } from '../../core/templates/scan.ts';
import { formatValuePath, type ValuePath } from '../../core/templates/syntax.ts';
import { isNumeric, isObject, type Json, stringifyJson } from '../../core/util/json.ts';
import type { ParsedSource } from '../parse/source.ts';
import { PROJECT_FILE_NAME } from '../project.ts';
import type { Stage, Variable } from './stage.ts';
import { getVariableName, insertExpressionVariables, insertText, readsVariables } from './variable-references.ts';

/** The paths, joined with dots, whose values are JMESPath. */
const EXPRESSION_PATH_PATTERN =
  /^(verdict|triggers\.\d+\.(where|forEach)|steps\.(.+\.)?\d+\.if|(tools\.[^.]+|steps\..+\.tool)\.(select|successIf|approval\.unless))$/;
/** The paths of an HTTP request's parts, in which `{name}` is an argument's placeholder. */
const REQUEST_PATH_PATTERN = /^(tools\.[^.]+|steps\..+\.tool)\.((url|body)$|(headers|query|body)\.)/;

/**
 * Replaces each `{{vars.<name>}}` in the parsed value of `source`, so that a value cannot change the document's
 * structure, and positions still refer to the file. If a reference is invalid, the result has no value.
 */
export function substituteVariables(source: ParsedSource, stage: Stage): ParsedSource {
  return source.value === undefined ? source : new VariableSubstitution(source, stage).buildSource(source.value);
}

class VariableSubstitution {
  readonly #source: ParsedSource;
  readonly #stage: Stage;
  readonly #diagnostics: ParsedSource['diagnostics'] = [];
  readonly #escapedPaths: ValuePath[] = [];
  readonly #alternateValues = new Map<string, Json>();
  /** The key in the source text, by the path of each key that contained a variable. */
  readonly #sourceKeys = new Map<string, string>();

  constructor(source: ParsedSource, stage: Stage) {
    this.#source = source;
    this.#stage = stage;
  }

  buildSource(sourceValue: Json): ParsedSource {
    const value = this.#substituteValue(sourceValue, []);
    return {
      value: this.#diagnostics.length === 0 ? value : undefined,
      diagnostics: [...this.#source.diagnostics, ...this.#diagnostics],
      findPosition: (path, substring) => this.#findPosition(path, substring),
      escapedPaths: this.#escapedPaths,
      alternateValues: this.#alternateValues,
    };
  }

  #substituteValue(value: Json, path: ValuePath): Json {
    if (typeof value === 'string') return this.#substituteString(value, path);
    if (Array.isArray(value)) return value.map((item, index) => this.#substituteValue(item, [...path, index]));
    if (!isObject(value)) return value;
    const entries = new Map<string, Json>();
    for (const [sourceKey, item] of Object.entries(value)) {
      const parts = this.#scanVariables(sourceKey, [...path, sourceKey]);
      const key = parts ? this.#insertText(parts, [...path, sourceKey]) : sourceKey;
      if (parts) this.#sourceKeys.set(formatValuePath([...path, key]), sourceKey);
      if (entries.has(key))
        this.#reportDiagnostic([...path, sourceKey], `Duplicate key "${key}".`, 'Change the key or its variable.');
      entries.set(key, this.#substituteValue(item, [...path, key]));
    }
    return Object.fromEntries(entries);
  }

  #substituteString(text: string, path: ValuePath): Json {
    const parts = this.#scanVariables(text, path);
    if (!parts) return text;
    if (parts.length === 1) return this.#insertValue(this.#getVariable(getVariableName(parts[0]) as string), path);
    return EXPRESSION_PATH_PATTERN.test(path.join('.'))
      ? insertExpressionVariables(text, this.#getVariable)
      : this.#insertText(parts, path);
  }

  /** Returns the parts of `text` if it has references to variables and all are valid. Reports each invalid one. */
  #scanVariables(text: string, path: ValuePath): (string | RawReference)[] | undefined {
    if (!text.includes('vars')) return undefined;
    const parts = scanReferences(text);
    const { name: stageName, variables } = this.#stage;
    for (const part of parts.filter((part) => typeof part !== 'string')) {
      const name = getVariableName(part);
      if (name !== undefined && !variables.has(name)) {
        const message = `There is no variable "${name}"${stageName ? ` in the stage ${stageName}` : ''}.`;
        const nameList = variables.size > 0 ? `The variables are: ${[...variables.keys()].join(', ')}. ` : '';
        const suggestion = `${nameList}Define it under the top-level "vars" in ${PROJECT_FILE_NAME}, or select a stage that defines it.`;
        this.#reportDiagnostic(path, message, suggestion, part.rawText);
      } else if (name === undefined && readsVariables(part)) {
        const suggestion = 'Write {{vars.<name>}} alone in its braces: it is replaced when the file is compiled.';
        this.#reportDiagnostic(path, `${part.rawText} is not a valid use of "vars".`, suggestion, part.rawText);
      }
    }
    return this.#diagnostics.length === 0 && parts.some(getVariableName) ? parts : undefined;
  }

  readonly #getVariable = (name: string): Variable => this.#stage.variables.get(name) as Variable;

  #insertText(parts: (string | RawReference)[], path: ValuePath, getVariable = this.#getVariable): string {
    const { text, isEscaped } = insertText(parts, getVariable, REQUEST_PATH_PATTERN.test(path.join('.')));
    if (isEscaped) this.#escapedPaths.push(path);
    return text;
  }

  /** Inserts a variable with its type. A number also has its other form, for a key that requires that type. */
  #insertValue({ value, exactValue }: Variable, path: ValuePath): Json {
    if (isNumeric(value)) {
      this.#alternateValues.set(formatValuePath(path), isNumeric(exactValue) ? stringifyJson(value) : value);
      return exactValue;
    }
    if (typeof value === 'string')
      return this.#insertText(scanReferences('{{vars.value}}'), path, () => ({ value, exactValue }));
    if (typeof value !== 'object' || value === null) return value;
    const insertChild = (child: Json, key: string | number): Json =>
      this.#insertValue({ value: child, exactValue: (exactValue as Record<string, Json>)[key] as Json }, [
        ...path,
        key,
      ]);
    return Array.isArray(value)
      ? value.map(insertChild)
      : Object.fromEntries(Object.entries(value).map(([key, child]) => [key, insertChild(child, key)]));
  }

  #findPosition(path: ValuePath, substring?: string): ReturnType<ParsedSource['findPosition']> {
    const sourcePath = path.map((key, index) => this.#sourceKeys.get(formatValuePath(path.slice(0, index + 1))) ?? key);
    return this.#source.findPosition(sourcePath, substring);
  }

  #reportDiagnostic(path: ValuePath, message: string, suggestion: string, substring?: string): void {
    this.#diagnostics.push({ ...this.#findPosition(path, substring), message, suggestion });
  }
}
