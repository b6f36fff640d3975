import { basename, relative } from 'node:path';
import { type Diagnostic, NO_POSITION, throwIfDiagnostics } from '../compiler/diagnostics.ts';
import { readValidatedFile } from '../compiler/parse/source.ts';
import { validateShape } from '../compiler/shape.ts';
import { parseJson } from '../core/util/json.ts';
import { readDataOrText } from './read-file.ts';
import { type DatasetRow, rowSchema, type TestCase } from './schema.ts';
import { isDirectory, listDirectoryEntries } from './test-files.ts';

const MAX_DIAGNOSTIC_COUNT = 20;

/** Reads a JSON Lines file of rows, or a directory with one file per row or one subdirectory of inputs per label. */
export function readDataset(path: string): TestCase[] {
  if (!isDirectory(path)) {
    if (/\.(jsonl|ndjson)$/i.test(path)) return readJsonLines(path);
    const suggestion = 'Specify a .jsonl file with one { "input": …, "label": … } on each line, or a directory.';
    throwIfDiagnostics([{ file: path, ...NO_POSITION, message: 'This is not a JSON Lines file.', suggestion }]);
  }
  return listDirectoryEntries(path).flatMap((entry): TestCase[] =>
    isDirectory(entry)
      ? listDirectoryEntries(entry).map((file) => ({
          name: relative(path, file),
          input: readDataOrText(file),
          label: basename(entry),
        }))
      : /\.(ya?ml|json)$/i.test(entry)
        ? [{ name: basename(entry), ...readValidatedFile(entry, rowSchema) }]
        : [],
  );
}

function readJsonLines(file: string): TestCase[] {
  const diagnostics: Diagnostic[] = [];
  const cases: TestCase[] = [];
  for (const [index, text] of String(readDataOrText(file)).split('\n').entries()) {
    if (!text.trim()) continue;
    const location = { file, line: index + 1, column: 1 };
    try {
      const { value, issues } = validateShape(rowSchema, parseJson(text), 'A row');
      diagnostics.push(...issues.map(({ message, suggestion }) => ({ ...location, message, suggestion })));
      cases.push({ name: `${basename(file)}:${location.line}`, ...(value as unknown as DatasetRow) });
    } catch (error) {
      const message = `This line is not JSON (${(error as Error).message}).`;
      diagnostics.push({ ...location, message, suggestion: 'Write one { "input": …, "label": … } on each line.' });
    }
    if (diagnostics.length >= MAX_DIAGNOSTIC_COUNT) break;
  }
  throwIfDiagnostics(diagnostics);
  return cases;
}
