import type { Context } from 'hono';
import type { JWTPayload } from 'jose';
import { truncateText } from '../../core/util/text.ts';
import type { ConsoleUser } from '../contract/console.ts';
import { PERMISSIONS } from '../contract/routes.ts';
import { HttpError } from '../http-error.ts';
import type { CallerIdentity } from '../options.ts';
import type { OidcOptions } from '../settings.ts';
import { createTokenVerifier, getGrantingValue, toIdentity } from './jwt.ts';

/** The claims that an administrator assigns in Okta and Keycloak, in Entra ID, and in Cognito. */
const DEFAULT_PERMISSIONS_CLAIMS = ['groups', 'roles', 'cognito:groups'];
const NAME_CLAIMS = ['name', 'preferred_username', 'email', 'cognito:username'];
const MAX_NAME_CHARS = 80;

/**
 * Identifies the user of an ID token that was issued to the console. An access token is unsuitable: several providers
 * issue opaque ones, or ones without the user's name and groups.
 */
export function createConsoleIdentityResolver(
  options: OidcOptions,
): (honoContext: Context) => Promise<(CallerIdentity & ConsoleUser) | undefined> {
  const { issuer, clientId, permissionsClaim, context: contextClaims = {} } = options;
  const verifyToken = createTokenVerifier({ issuer, audience: clientId });
  const permissionsClaims = permissionsClaim ? [permissionsClaim] : DEFAULT_PERMISSIONS_CLAIMS;

  return async (honoContext) => {
    const claims = await verifyToken(honoContext);
    if (!claims) return undefined;
    // A string is not split as a scope is: a group's name may contain spaces.
    const grantedValues = permissionsClaims.flatMap((claimName) => claims[claimName]);
    const identity = { ...toIdentity(claims, grantedValues, options), ...describeUser(claims) };
    if (identity.permissions.length === 0) {
      const values = PERMISSIONS.map((permission) => getGrantingValue(permission, options));
      throw new HttpError(
        403,
        `${identity.name} has no permission. Ask an administrator of ${issuer} to assign you ${formatAlternatives(values)}, in the ID token's claim ${formatAlternatives(permissionsClaims)}.`,
      );
    }
    // A caller whose context has no tenant would have no tenant restriction.
    const missingClaim = Object.values(contextClaims).find((claimName) => (claims[claimName] ?? '') === '');
    if (missingClaim)
      throw new HttpError(
        403,
        `The ID token of ${identity.name} has no claim ${missingClaim}, which this console requires. Ask an administrator of ${issuer} to set it.`,
      );
    return identity;
  };
}

function formatAlternatives(values: string[]): string {
  return new Intl.ListFormat('en', { type: 'disjunction' }).format(values);
}

/** Users can edit their profile, so `name` ends with identifiers that they cannot choose: a verified email and `sub`. */
function describeUser(claims: JWTPayload): Pick<ConsoleUser, 'displayName' | 'name'> {
  const subject = claims.sub as string;
  const displayName = NAME_CLAIMS.map((claimName) => sanitizeName(claims[claimName])).find(Boolean) ?? subject;
  const verifiedEmail = claims.email_verified === true && sanitizeName(claims.email);
  const identifiers = verifiedEmail && verifiedEmail !== displayName ? [verifiedEmail, subject] : [subject];
  return { displayName, name: `${displayName} (${identifiers.join(', ')})` };
}

/** Removes brackets, which could imitate the identifiers, and control characters, which could reorder or hide them. */
function sanitizeName(value: unknown): string {
  if (typeof value !== 'string') return '';
  return truncateText(value.replace(/[\p{Ps}\p{Pe}\p{C}\s]+/gu, ' ').trim(), MAX_NAME_CHARS);
}
