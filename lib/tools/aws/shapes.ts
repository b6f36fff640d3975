// Reads the compact schemas that every SDK client includes. Their layout is `StaticSchema` in @smithy/types.

/** A type's code, a definition, a function that returns either, or a pair of one of these and a member's traits. */
export type ShapeRef = number | string | (() => ShapeRef) | unknown[];

export interface ShapeMember {
  shape: ShapeRef;
  required: boolean;
  /** The member is an idempotency token, which the SDK generates. */
  isGenerated: boolean;
  /** The member is the entire HTTP body, such as an S3 object. */
  isPayload: boolean;
}

export type StructureShape = { kind: 'structure'; members: Map<string, ShapeMember>; isEventStream: boolean };

export type SdkShape =
  | { kind: 'string' | 'number' | 'boolean' | 'timestamp' | 'blob' | 'document' }
  | { kind: 'list' | 'map'; item: ShapeRef }
  | StructureShape;

const LIST_BIT = 64;
const MAP_BIT = 128;
const TRAIT_BITS = { idempotencyToken: 4, httpPayload: 16 };
const [SIMPLE_SCHEMA_TYPE, LIST_SCHEMA_TYPE, MAP_SCHEMA_TYPE] = [0, 1, 2];
const SCALAR_CODES = [
  ['string', [0]],
  ['number', [1, 17, 19]],
  ['boolean', [2]],
  ['timestamp', [4, 5, 6, 7]],
  ['blob', [21, 42]],
] as const;

export function resolveShape(ref: ShapeRef): SdkShape {
  if (typeof ref === 'function') return resolveShape(ref());
  if (typeof ref === 'string') return { kind: 'structure', members: new Map(), isEventStream: false };
  if (typeof ref === 'number') {
    if (ref & MAP_BIT) return { kind: 'map', item: ref ^ MAP_BIT };
    if (ref & LIST_BIT) return { kind: 'list', item: ref ^ LIST_BIT };
    return { kind: SCALAR_CODES.find(([, codes]) => codes.some((code) => code === ref))?.[0] ?? 'document' };
  }
  if (ref.length === 2) return resolveShape(ref[0] as ShapeRef);

  const [type, , , traits, firstOperand, secondOperand, requiredCount = 0] = ref;
  if (type === SIMPLE_SCHEMA_TYPE) return resolveShape(firstOperand as ShapeRef);
  if (type === LIST_SCHEMA_TYPE) return { kind: 'list', item: firstOperand as ShapeRef };
  if (type === MAP_SCHEMA_TYPE) return { kind: 'map', item: secondOperand as ShapeRef };
  const members = (firstOperand as string[]).map((name, index): [string, ShapeMember] => {
    const shape = (secondOperand as ShapeRef[])[index] as ShapeRef;
    return [
      name,
      {
        shape,
        required: index < Number(requiredCount),
        isGenerated: hasMemberTrait(shape, 'idempotencyToken'),
        isPayload: hasMemberTrait(shape, 'httpPayload'),
      },
    ];
  });
  return { kind: 'structure', members: new Map(members), isEventStream: hasTrait(traits, 'streaming') };
}

/** Returns the request and response shapes of `command`. */
export function getOperationShapes(command: { schema: unknown[] }): { input: StructureShape; output: StructureShape } {
  const [, , , , input, output] = command.schema as ShapeRef[];
  return {
    input: resolveShape(input ?? 'unit') as StructureShape,
    output: resolveShape(output ?? 'unit') as StructureShape,
  };
}

/** Whether the body of a response is text or bytes that the SDK returns without parsing them. */
export function hasRawPayload({ members }: StructureShape): boolean {
  return members
    .values()
    .some(({ shape, isPayload }) => isPayload && ['blob', 'string'].includes(resolveShape(shape).kind));
}

function hasMemberTrait(member: ShapeRef, name: keyof typeof TRAIT_BITS): boolean {
  const traits = Array.isArray(member) && member.length === 2 ? member[1] : 0;
  return typeof traits === 'number' ? (traits & TRAIT_BITS[name]) !== 0 : hasTrait(traits, name);
}

function hasTrait(traits: unknown, name: string): boolean {
  return typeof traits === 'object' && traits !== null && name in traits;
}
