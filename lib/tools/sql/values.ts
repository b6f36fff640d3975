import pg from 'pg';
import { type Json, parseInteger, parseKeepingNumbers } from '../../core/util/json.ts';

const { BOOL, INT2, INT4, INT8, OID, FLOAT4, FLOAT8, JSON: JSON_TEXT, JSONB } = pg.types.builtins;

/** Converts `text` to a JSON value if that is lossless, and otherwise returns the server's text. */
export function decodeColumnValue(text: string | null, type: number | undefined): Json {
  if (text === null) return null;
  switch (type) {
    case BOOL:
      return text === 't';
    case INT2:
    case INT4:
    case INT8:
    case OID:
      return parseInteger(text);
    case FLOAT4:
    case FLOAT8:
      return Number.isFinite(Number(text)) ? Number(text) : text;
    case JSON_TEXT:
    case JSONB:
      return parseKeepingNumbers(text, isInexact);
    default:
      return text;
  }
}

/** Whether the decimal `source` would be rounded. A double represents any 15 significant digits. */
function isInexact(source: string): boolean {
  return !/^-?(\d+|[\d.]{1,15})$/.test(source) && String(Number(source)) !== source;
}
