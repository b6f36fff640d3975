const INSTANCES = new Map([
  ['i-0a1b2c3d4e5f60718', { owner: 'platform', environment: 'staging', purpose: 'SSH bastion' }],
  ['i-0f9e8d7c6b5a40312', { owner: 'payments', environment: 'production', purpose: 'Checkout API' }],
]);

/** Replace this sample with a query to your asset inventory. */
export function handler({ id }: { id: string }): object {
  return { id, known: INSTANCES.has(id), ...INSTANCES.get(id) };
}
