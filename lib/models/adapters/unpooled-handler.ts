import { Agent as HttpAgent } from 'node:http';
import { Agent as HttpsAgent } from 'node:https';
import { NodeHttpHandler } from '@smithy/node-http-handler';

/**
 * The request handler for AWS clients with `maxAttempts: 1`. It opens a connection for each request: a pooled one
 * becomes stale while Lambda is frozen, and its reset is indistinguishable from a failure after request processing.
 */
export function createUnpooledHandler(): NodeHttpHandler {
  // `keepAlive` enables TCP probes, without which a NAT gateway drops a connection that is idle for 350 s.
  const options = { keepAlive: true };
  const agentOverrides = { keepSocketAlive: () => false };
  return new NodeHttpHandler({
    httpAgent: Object.assign(new HttpAgent(options), agentOverrides),
    httpsAgent: Object.assign(new HttpsAgent(options), agentOverrides),
  });
}
