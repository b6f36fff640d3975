import type { Json, JsonObject } from '../../core/util/json.ts';
import { assertReadOnlyQuery } from './read-only.ts';
import type { SqlStatement } from './rows.ts';

export interface FixedQuery {
  text: string;
  /** The argument names for `$1`, `$2` and so on. */
  parameters: string[];
  writes: boolean;
}

export function buildStatement(query: FixedQuery | undefined, args: JsonObject): SqlStatement<Json> {
  if (query) {
    const values = query.parameters.map((name) => (Object.hasOwn(args, name) ? (args[name] as Json) : null));
    return { text: query.text, values };
  }
  const text = String(args.query);
  assertReadOnlyQuery(text);
  return { text, values: [] };
}
