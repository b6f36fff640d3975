import { readFileSync, statSync } from 'node:fs';
import type { Static, TSchema } from 'typebox';
import { formatValuePath, type ValuePath } from '../../core/templates/syntax.ts';
import { type Json, parseJson, stringifyJson } from '../../core/util/json.ts';
import { type Diagnostic, NO_POSITION, type SourcePosition, throwIfDiagnostics } from '../diagnostics.ts';
import { validateShape } from '../shape.ts';
import { parseJsonSource } from './json.ts';
import { createOffsetFinder, parseYaml, type YamlOptions } from './yaml.ts';

const MAX_MEGABYTES = 5;
const MAX_DIAGNOSTIC_COUNT = 50;

/** A parsed value, with a mapping from its paths to positions in the source text. */
export interface ParsedSource {
  /** Undefined if the text could not be parsed. */
  value?: Json;
  /** The diagnostics from reading and parsing the text. */
  diagnostics: Diagnostic[];
  /** Returns the position of `path`, or of `substring` within the value at `path`. */
  findPosition(path: ValuePath, substring?: string): SourcePosition & { file: string };
  /** The paths of the strings in which a variable's value was escaped, so that it is not a reference in a template. */
  escapedPaths?: ValuePath[];
  /** By path, the other form of each number that came from a variable: its text for a number, and conversely. */
  alternateValues?: Map<string, Json>;
}

export function readSource(file: string, options?: YamlOptions): ParsedSource {
  let bytes: Uint8Array;
  try {
    const oversizeSource = rejectOversizeFile(file, statSync(file).size);
    if (oversizeSource) return oversizeSource;
    bytes = readFileSync(file);
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code === 'EISDIR') return createUnreadableSource(file, 'This is a directory.', 'Specify the path of a file.');
    const reason = code === 'ENOENT' ? 'There is no such file.' : `The file cannot be read (${message}).`;
    return createUnreadableSource(file, reason, 'Check the path.');
  }
  return parseSource(bytes, file, options);
}

/** A definition that is passed as an object has no line numbers, so its diagnostics contain the key path instead. */
export function createInlineSource(value: unknown, name: string): ParsedSource {
  return {
    value: parseJson(stringifyJson(value) ?? 'null'),
    diagnostics: [],
    findPosition: (path) => ({ file: path.length > 0 ? `${name} (${formatValuePath(path)})` : name, ...NO_POSITION }),
  };
}

function parseSource(bytes: Uint8Array, file: string, options?: YamlOptions): ParsedSource {
  const oversizeSource = rejectOversizeFile(file, bytes.length);
  if (oversizeSource) return oversizeSource;
  let text: string;
  try {
    text = new TextDecoder('utf-8', { fatal: true }).decode(bytes).replace(/\r\n?/g, '\n');
  } catch {
    return createUnreadableSource(file, 'The file is not UTF-8 text.', 'Save it as UTF-8.');
  }
  if (!text.trim()) return createUnreadableSource(file, 'The file is empty.', 'Add YAML or JSON content.');
  if (text.startsWith('```'))
    return createUnreadableSource(file, 'The file starts with a Markdown fence.', 'Remove the ``` lines.');

  const isJson = /\.json$/i.test(file) || (!/\.ya?ml$/i.test(file) && /^\s*[[{]/.test(text));
  const { value, diagnostics } = isJson ? parseJsonSource(text) : parseYaml(text, options);
  const findOffset = createOffsetFinder(text);
  return {
    value,
    diagnostics: diagnostics
      .slice(0, MAX_DIAGNOSTIC_COUNT)
      .map(({ offset, ...diagnostic }) => ({ file, ...toSourcePosition(offset, text), ...diagnostic })),
    findPosition: (path, substring) => ({ file, ...toSourcePosition(findOffset(path, substring), text) }),
  };
}

function toSourcePosition(offset: number, text: string): SourcePosition {
  const lines = text.slice(0, offset).split('\n');
  return { line: lines.length, column: (lines.at(-1)?.length ?? 0) + 1 };
}

function rejectOversizeFile(file: string, byteCount: number): ParsedSource | undefined {
  if (byteCount <= MAX_MEGABYTES * 2 ** 20) return undefined;
  return createUnreadableSource(file, `The file is larger than ${MAX_MEGABYTES} MB.`, 'Reduce its size.');
}

function createUnreadableSource(file: string, message: string, suggestion: string): ParsedSource {
  const location = { file, ...NO_POSITION };
  return { diagnostics: [{ ...location, message, suggestion }], findPosition: () => location };
}

function getValueOrThrow({ value, diagnostics }: ParsedSource): Json {
  throwIfDiagnostics(diagnostics);
  return value ?? null;
}

/** Parses `bytes` as JSON or YAML, according to the extension of `name` or else the first character. */
export function parseData(bytes: Uint8Array, name: string): Json {
  return getValueOrThrow(parseSource(bytes, name));
}

export function readDataFile(file: string): Json {
  return getValueOrThrow(readSource(file));
}

/** Reads `file` and validates it against `schema`. Throws a `DefinitionError` if it is invalid. */
export function readValidatedFile<S extends TSchema>(file: string, schema: S): Static<S> {
  const source = readSource(file);
  if (source.value === undefined) throwIfDiagnostics(source.diagnostics);
  const { value, issues } = validateShape(schema, source.value ?? null, 'The file');
  throwIfDiagnostics([
    ...source.diagnostics,
    ...issues.map(({ path, message, suggestion }) => ({ ...source.findPosition(path), message, suggestion })),
  ]);
  return value as Static<S>;
}
