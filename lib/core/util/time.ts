export const MINUTE_MS = 60_000;
export const DAY_MS = 24 * 60 * MINUTE_MS;

/** Returns `YYYY-MM-DD`. */
export function toUtcDate(epochMs: number): string {
  return new Date(epochMs).toISOString().slice(0, 10);
}

export function toEpochSeconds(epochMs: number): number {
  return Math.ceil(epochMs / 1000);
}
