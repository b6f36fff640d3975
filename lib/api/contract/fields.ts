import Type, { type TObject, type TProperties, type TSchema } from 'typebox';
import type { Json, JsonObject } from '../../core/util/json.ts';
import { MAX_TENANT_CHARS } from '../../runs/tenants/tenant.ts';

/** Rejects additional properties, so that a misspelled key fails validation. */
export const createStrictObject = <P extends TProperties>(properties: P): TObject<P> =>
  Type.Object(properties, { additionalProperties: false });
export const toNullable = (schema: TSchema): TSchema => Type.Union([schema, Type.Null()]);
export const createRef = (name: string): TSchema => Type.Unsafe({ $ref: `#/components/schemas/${name}` });

export const anyJsonSchema = Type.Unsafe<Json>({});
export const anyObjectSchema = Type.Unsafe<JsonObject>({ type: 'object' });
export const dateTimeSchema = Type.String({ format: 'date-time' });
export const tenantSchema = Type.Optional(Type.String({ minLength: 1, maxLength: MAX_TENANT_CHARS }));
export const paginationFields = {
  limit: Type.Optional(Type.Integer({ minimum: 1, maximum: 100, default: 50 })),
  cursor: Type.Optional(Type.String()),
};

const timeBoundSchema = Type.Optional(
  Type.String({
    minLength: 1,
    maxLength: 64,
    description: 'An ISO 8601 date or time, or a duration before now, such as 7d.',
  }),
);
export const timeRangeFields = { since: timeBoundSchema, until: timeBoundSchema };
