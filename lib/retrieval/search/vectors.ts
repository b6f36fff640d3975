/** One byte per dimension. Only the direction is significant, not the magnitude. */
export type Vector = Int8Array;

export function quantizeVector(values: number[]): Vector {
  const maxMagnitude = values.reduce((max, value) => Math.max(max, Math.abs(value)), 0);
  return Int8Array.from(values, (value) => Math.round((value * 127) / maxMagnitude));
}

/** Returns NaN if `b` is undefined or has a different length. */
export function computeCosineSimilarity(a: Vector, b: Vector | undefined): number {
  if (a.length !== b?.length) return Number.NaN;
  let dotProduct = 0;
  let squaredNormA = 0;
  let squaredNormB = 0;
  for (let index = 0; index < a.length; index++) {
    const componentA = a[index] as number;
    const componentB = b[index] as number;
    dotProduct += componentA * componentB;
    squaredNormA += componentA * componentA;
    squaredNormB += componentB * componentB;
  }
  return dotProduct / Math.sqrt(squaredNormA * squaredNormB);
}

export function toBufferView({ buffer, byteOffset, byteLength }: ArrayBufferView): Buffer {
  return Buffer.from(buffer, byteOffset, byteLength);
}
