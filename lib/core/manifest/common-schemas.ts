import { Type } from 'typebox';

/** Accepts a number, so that the compiler can report the missing unit. */
export const durationSchema = Type.Union([Type.String(), Type.Number()]);

export const secretRefSchema = Type.Object(
  { secret: Type.String({ minLength: 1 }) },
  {
    additionalProperties: false,
    description: 'The name of a secret, as in { secret: my-key }. Never the credential itself.',
  },
);
