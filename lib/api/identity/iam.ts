import type { APIGatewayProxyEvent } from 'aws-lambda';
import type { Context } from 'hono';
import { getPermissionPrefix, PERMISSIONS } from '../contract/routes.ts';
import type { CallerIdentity } from '../options.ts';

/** API Gateway has verified the signature and authorized the path, so the path's prefix is the caller's permission. */
export function resolveIamIdentity(honoContext: Context): CallerIdentity | undefined {
  const { resource, path, requestContext }: APIGatewayProxyEvent = honoContext.env.event;
  const { userArn, cognitoIdentityId } = requestContext.identity ?? {};
  // The matched resource, the requested path and the normalized path must all have the same prefix.
  const paths = [resource, path, new URL(honoContext.req.url).pathname];
  const permission = PERMISSIONS.find((name) =>
    paths.every((candidate) => candidate?.startsWith(`${getPermissionPrefix(name)}/`)),
  );
  if (!userArn || !permission) return undefined;

  const permissions = [permission];
  // All users of an identity pool share one role, and are not trusted to supply the context.
  if (cognitoIdentityId) {
    const caller = `cognito:${cognitoIdentityId}`;
    return { caller, name: caller, permissions, context: { cognitoIdentityId } };
  }
  // Drop the session name: the caller chooses it, so it proves no identity, and services change it often.
  const principal = userArn.replace(/:sts::(\d+):assumed-role\/([^/]+)\/.*/, ':iam::$1:role/$2');
  return { caller: `iam:${principal}`, name: userArn, permissions };
}
