import type { CompileContext } from '../core/manifest/compile-context.ts';
import { parseDuration } from '../core/util/duration.ts';

export function compileDuration(maxDuration: string, value: string | number, context: CompileContext): number {
  const milliseconds = context.parseDuration(value);
  if (!(milliseconds > parseDuration(maxDuration))) return milliseconds;
  context.reportDiagnostic(`${value} exceeds the maximum duration.`, `Use ${maxDuration} or less.`);
  return Number.NaN;
}
