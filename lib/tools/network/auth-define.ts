import { Type } from 'typebox';
import { secretRefSchema } from '../../core/manifest/common-schemas.ts';
import type { SecretRequirement } from '../../core/manifest/requirements.ts';
import type { HttpAuth } from './auth.ts';

const noAdditionalProperties = { additionalProperties: false };

export const authSchema = Type.Object(
  {
    bearer: Type.Optional(secretRefSchema),
    basic: Type.Optional(
      Type.Object(
        { username: Type.Union([Type.String(), secretRefSchema]), password: Type.Optional(secretRefSchema) },
        noAdditionalProperties,
      ),
    ),
    header: Type.Optional(
      Type.Object(
        {
          name: Type.String({ pattern: '^[A-Za-z0-9_.-]+$' }),
          value: secretRefSchema,
          prefix: Type.Optional(Type.String()),
        },
        noAdditionalProperties,
      ),
    ),
  },
  { ...noAdditionalProperties, minProperties: 1, maxProperties: 1 },
);

export function listAuthRequirements(auth: HttpAuth | undefined): SecretRequirement[] {
  return [auth?.bearer, auth?.basic?.username, auth?.basic?.password, auth?.header?.value].flatMap((ref) =>
    typeof ref === 'object' ? [{ kind: 'secret', name: ref.secret }] : [],
  );
}
