import type { RunCreatedRecord } from './log/records.ts';

/**
 * Returns the run's page in the console, or undefined if no console was served when the run was created. It depends
 * only on the first record, so a call sends the URL that its approver saw.
 */
export function findRunUrl({ id, consoleUrl }: Pick<RunCreatedRecord, 'id' | 'consoleUrl'>): string | undefined {
  return consoleUrl && `${consoleUrl}#/runs/${id}`;
}
