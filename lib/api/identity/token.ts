import type { Context } from 'hono';
import { isEqualInConstantTime } from '../../core/util/hash.ts';
import { PERMISSIONS } from '../contract/routes.ts';
import type { IdentityResolver } from '../options.ts';

/** Identifies a request that contains `token` as the local user, who has every permission. */
export function createTokenIdentityResolver(token: string): IdentityResolver {
  return (honoContext) => {
    const providedToken = findBearerToken(honoContext);
    const isMatch = providedToken !== undefined && isEqualInConstantTime(providedToken, token);
    return isMatch ? { caller: 'local', name: 'local', permissions: PERMISSIONS } : undefined;
  };
}

export function findBearerToken({ req }: Context): string | undefined {
  return req.header('authorization')?.match(/^Bearer +(\S.*)$/i)?.[1];
}
