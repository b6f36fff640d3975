import { existsSync } from 'node:fs';
import { isAbsolute, join, resolve } from 'node:path';
import { lintSchema } from '../core/json-schema/validate.ts';
import type { CompileContext } from '../core/manifest/compile-context.ts';
import type { Asset } from '../core/manifest/requirements.ts';
import { compileTemplate, compileText, type TemplateOptions } from '../core/templates/compile.ts';
import type { ReferenceScope } from '../core/templates/resolve-paths.ts';
import { formatValuePath, type ValuePath } from '../core/templates/syntax.ts';
import { parseDuration } from '../core/util/duration.ts';
import { isObject, type Json, type JsonObject, type JsonSchema, stringifyJson } from '../core/util/json.ts';
import type { Diagnostic } from './diagnostics.ts';
import { type ParsedSource, readSource } from './parse/source.ts';
import type { Stage } from './stages/stage.ts';
import { substituteVariables } from './stages/substitute-variables.ts';
import { reportUnresolvedReferences, selectDefinitionPattern, selectSchemaPattern } from './unresolved-references.ts';

/** Collects the diagnostics, assets and referenced files of one definition. */
export class Compilation {
  readonly diagnostics: Diagnostic[] = [];
  readonly assets = new Map<string, Asset>();
  /** The absolute paths of the data files that the definition refers to. */
  readonly referencedFiles = new Set<string>();
  readonly stage: Stage;
  readonly #directory: string;
  /** The sources in which variables were replaced. */
  readonly #sources: ParsedSource[] = [];
  /** The paths, as JMESPath, of the values that were compiled as templates. */
  readonly #templatePaths = new Set<string>();
  /** The top-level keys at or below which a diagnostic was reported. */
  readonly #invalidKeys = new Set<ValuePath[number] | undefined>();

  constructor(directory: string, stage: Stage) {
    this.#directory = directory;
    this.stage = stage;
  }

  /** Returns `source` with the stage's variables in place of their references, and collects its diagnostics. */
  addSource(source: ParsedSource): ParsedSource {
    const substitutedSource = substituteVariables(source, this.stage);
    this.#sources.push(substitutedSource);
    this.diagnostics.push(...substitutedSource.diagnostics);
    return substitutedSource;
  }

  /** Creates the context for `path` in `source`, whose references resolve in `referenceScope`. */
  createContext(source: ParsedSource, referenceScope: ReferenceScope, path: ValuePath = []): CompileContext {
    const reportDiagnostic: TemplateOptions['reportDiagnostic'] = (message, suggestion, location) => {
      this.#invalidKeys.add(path[0]);
      this.diagnostics.push({
        ...source.findPosition([...path, ...(location?.path ?? [])], location?.rawText),
        message,
        suggestion,
      });
    };
    const context: CompileContext = {
      directory: resolve(this.#directory),
      getChild: (...keys) => this.createContext(source, referenceScope, [...path, ...keys]),
      addRootIdentifier: (name) =>
        this.createContext(source, { ...referenceScope, names: [...referenceScope.names, name] }, path),
      reportDiagnostic,
      getAlternateValue: () => source.alternateValues?.get(formatValuePath(path)),
      compileTemplate: (value) => {
        this.#templatePaths.add(formatValuePath(path));
        return compileTemplate(value, { ...referenceScope, reportDiagnostic });
      },
      compileText: (value, scopeNames) => {
        this.#templatePaths.add(formatValuePath(path));
        return compileText(value, { ...(scopeNames ? { names: scopeNames } : referenceScope), reportDiagnostic });
      },
      compileSchema: (value) => {
        if (typeof value !== 'string') return checkSchema(value, context);
        const schemaSource = this.#readReferencedFile(value, context);
        const substitutedSource = schemaSource && this.addSource(schemaSource);
        if (substitutedSource?.value === undefined) return createOpenObjectSchema();
        const fileContext = this.createContext(substitutedSource, referenceScope);
        reportUnresolvedReferences(substitutedSource.value, [], fileContext, selectSchemaPattern);
        return checkSchema(substitutedSource.value, fileContext);
      },
      readData: (file) => {
        const dataSource = this.#readReferencedFile(file, context);
        this.diagnostics.push(...(dataSource?.diagnostics ?? []));
        return dataSource?.value;
      },
      parseDuration: (value) => {
        const milliseconds = parseDuration(String(value));
        if (Number.isNaN(milliseconds)) {
          reportDiagnostic(
            `${stringifyJson(value)} is not a valid duration.`,
            'Specify a number above 0 and a unit, such as 30s, 15m, 1h 30m or 7d.',
          );
        }
        return milliseconds;
      },
      addAsset: (asset) => {
        this.assets.set(asset.hash, asset);
        return asset.hash;
      },
    };
    return context;
  }

  /** Must be called last: it reports every reference in `definition` that has not been compiled. */
  checkUnresolvedReferences(definition: JsonObject, rootContext: CompileContext): void {
    for (const { escapedPaths = [], findPosition } of this.#sources) {
      for (const path of escapedPaths.filter((path) => !this.#isInTemplate(path))) {
        this.#invalidKeys.add(path[0]);
        this.diagnostics.push({
          ...findPosition(path),
          message: `A variable in "${path.at(-1)}" has a value with reference syntax, which this key cannot contain.`,
          suggestion: 'Remove {{ and $$ from the value of the variable.',
        });
      }
    }
    for (const [key, value] of Object.entries(definition)) {
      // An invalid key is only partially compiled, so its valid references would be reported too.
      if (!this.#invalidKeys.has(key))
        reportUnresolvedReferences(value, [key], rootContext, (path, lastKey) =>
          this.#isInTemplate(path) ? undefined : selectDefinitionPattern(path, lastKey),
        );
    }
  }

  #isInTemplate(path: ValuePath): boolean {
    return path.some((_key, index) => this.#templatePaths.has(formatValuePath(path.slice(0, index + 1))));
  }

  #readReferencedFile(path: string, context: CompileContext): ParsedSource | undefined {
    const file = isAbsolute(path) ? path : join(this.#directory, path);
    if (!existsSync(file)) {
      context.reportDiagnostic(
        `There is no file ${file}.`,
        'Specify a path relative to the directory of this definition.',
      );
      return undefined;
    }
    this.referencedFiles.add(resolve(file));
    return readSource(file);
  }
}

/** Returns the placeholder for a schema whose diagnostics have been reported. */
function createOpenObjectSchema(): JsonSchema {
  return { type: 'object' };
}

function checkSchema(schema: Json, context: CompileContext): JsonSchema {
  if (!isObject(schema)) {
    context.reportDiagnostic(
      'This is not a JSON Schema.',
      'Write a map of keys, such as { type: object, properties: { … } }.',
    );
    return createOpenObjectSchema();
  }
  const schemaErrors = lintSchema(schema);
  for (const { path, message, suggestion } of schemaErrors)
    context.getChild(...path).reportDiagnostic(message, suggestion);
  if (schemaErrors.length === 0) return schema;
  // Keep the property names, so that references to them cause no further diagnostics.
  const propertyNames = Object.keys(isObject(schema.properties) ? schema.properties : {});
  const required = Array.isArray(schema.required)
    ? propertyNames.filter((name) => [schema.required].flat().includes(name))
    : propertyNames;
  return {
    ...createOpenObjectSchema(),
    properties: Object.fromEntries(propertyNames.map((name) => [name, {}])),
    required,
  };
}
