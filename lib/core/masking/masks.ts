/** Replaces a redacted field's value. */
export const REDACTED = '[redacted]';
/** Replaces a tool's secret. */
export const SECRET = '[secret]';

export type Mask = typeof REDACTED | typeof SECRET;

export const MASKS: Mask[] = [REDACTED, SECRET];

/** Rewrites each mask as ordinary text, which may be sent: `[secret]` becomes `(secret)`. */
export function replaceMasksWithText(text: string): string {
  return text.replace(/\[(redacted|secret)\]/g, '($1)');
}
