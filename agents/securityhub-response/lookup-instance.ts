const ENVIRONMENTS = new Map([
  ['i-0a1b2c3d4e5f60718', 'staging'],
  ['i-0f9e8d7c6b5a40312', 'production'],
]);

/** Replace this sample with a query to your asset inventory. */
export function handler({ id }: { id: string }): object {
  return { id, environment: ENVIRONMENTS.get(id) ?? 'unknown' };
}
