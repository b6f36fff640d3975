import { StepagentError } from '../core/util/errors.ts';

/** `line` and `column` are 1-based. Both are 0 if there is no source text. */
export interface SourcePosition {
  line: number;
  column: number;
}

export interface Diagnostic extends SourcePosition {
  file: string;
  message: string;
  suggestion: string;
}

export const NO_POSITION: SourcePosition = { line: 0, column: 0 };

/** Contains the distinct diagnostics of a set of files, sorted by file and position. */
export class DefinitionError extends StepagentError {
  override readonly name = 'DefinitionError';
  readonly code = 'invalid_definition';
  readonly diagnostics: Diagnostic[];

  constructor(diagnostics: Diagnostic[]) {
    const sortedDiagnostics = diagnostics.toSorted(
      (a, b) => a.file.localeCompare(b.file) || a.line - b.line || a.column - b.column,
    );
    const diagnosticsByText = new Map(
      sortedDiagnostics.map((diagnostic) => [formatDiagnostic(diagnostic), diagnostic]),
    );
    super([...diagnosticsByText.keys()].join('\n'));
    this.diagnostics = [...diagnosticsByText.values()];
  }
}

function formatDiagnostic({ file, line, column, message, suggestion }: Diagnostic): string {
  return `${line > 0 ? `${file}:${line}:${column}` : file}: ${message} ${suggestion}`;
}

export function throwIfDiagnostics(diagnostics: Diagnostic[]): void {
  if (diagnostics.length > 0) throw new DefinitionError(diagnostics);
}
