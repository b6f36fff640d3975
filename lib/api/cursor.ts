import { HttpError } from './http-error.ts';

/** `position` is a run's position from `buildListPosition`, or an alert's sort key. */
export function encodeCursor(position: string): string {
  return Buffer.from(position).toString('base64url');
}

export function decodeCursor(cursor: string): string {
  const position = Buffer.from(cursor, 'base64url').toString();
  if (/^[\dT:.Z-]{24}#[\w-]{1,128}$/.test(position)) return position;
  throw new HttpError(
    400,
    'The query parameter "cursor" is not a valid run list cursor. Omit it to start from the newest run.',
  );
}
