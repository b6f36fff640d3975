/**
 * The SDK has no default timeout, so a stalled request, as in a VPC with no route, would block until the function
 * times out.
 */
export function createClientConfig(): {
  requestHandler: { connectionTimeout: number; socketTimeout: number };
  cacheMiddleware: true;
} {
  return { cacheMiddleware: true, requestHandler: { connectionTimeout: 2000, socketTimeout: 5000 } };
}
