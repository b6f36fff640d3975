import type { Context } from 'hono';
import { createRemoteJWKSet, errors, type JWTPayload, type JWTVerifyGetKey, jwtVerify } from 'jose';
import type { JsonObject } from '../../core/util/json.ts';
import type { ProviderMetadata } from '../contract/console.ts';
import { PERMISSIONS, type Permission } from '../contract/routes.ts';
import { HttpError } from '../http-error.ts';
import type { CallerIdentity, IdentityResolver } from '../options.ts';
import { findBearerToken } from './token.ts';

export interface JwtOptions {
  /** Must equal the tokens' `iss` claim exactly. The signing keys come from OpenID Connect discovery. */
  readonly issuer: string;
  /** The accepted values of a token's `aud` claim. */
  readonly audience: string | string[];
  /**
   * The claim that lists a token's permissions, such as `cognito:groups`.
   * @default `scope`, or else `scp`
   */
  readonly permissionsClaim?: string;
  /**
   * The value in `permissionsClaim` that grants each permission.
   * @default `stepagent:run`, `stepagent:operate` and `stepagent:approve`
   */
  readonly permissions?: Partial<Record<Permission, string>>;
  /**
   * The claim from which each key of a run's `context` comes, such as `{ tenantId: 'custom:tenant' }`.
   * @default an empty context
   */
  readonly context?: Record<string, string>;
}

const DISCOVERY_TIMEOUT_MS = 5000;

export function createJwtIdentityResolver(options: JwtOptions): IdentityResolver {
  const verifyToken = createTokenVerifier(options);
  return async (honoContext) => {
    const claims = await verifyToken(honoContext);
    if (!claims) return undefined;
    const claim = options.permissionsClaim ? claims[options.permissionsClaim] : (claims.scope ?? claims.scp);
    return toIdentity(claims, typeof claim === 'string' ? claim.split(' ') : [claim].flat(), options);
  };
}

/** The verifier returns the claims of a request's bearer token, or undefined if it has none. An invalid token is a 401. */
export function createTokenVerifier({
  issuer,
  audience,
}: JwtOptions): (honoContext: Context) => Promise<JWTPayload | undefined> {
  if (!audience?.length)
    throw new Error("JWT auth requires an audience. Without one, any of the issuer's tokens would be accepted.");
  let resolveKey: JWTVerifyGetKey | undefined;
  const getSigningKey: JWTVerifyGetKey = async (...token) => {
    try {
      resolveKey ??= createRemoteJWKSet(new URL((await discoverProvider(issuer)).jwks_uri));
      return await resolveKey(...token);
    } catch (error) {
      if (error instanceof errors.JWKSNoMatchingKey || error instanceof errors.JOSENotSupported) throw error;
      throw new HttpError(503, `Failed to fetch the signing keys of ${issuer}: ${(error as Error).message}`);
    }
  };

  return async (honoContext) => {
    const token = findBearerToken(honoContext);
    if (!token) return undefined;
    const verifyOptions = { issuer, audience, requiredClaims: ['exp'], clockTolerance: 30 };
    const { payload } = await jwtVerify(token, getSigningKey, verifyOptions).catch((error: Error) => {
      throw error instanceof errors.JOSEError ? new HttpError(401, `The token is not valid: ${error.message}.`) : error;
    });
    if (typeof payload.sub !== 'string' || !payload.sub) throw new HttpError(401, 'The token has no "sub" claim.');
    return payload;
  };
}

export async function discoverProvider(issuer: string): Promise<ProviderMetadata> {
  const url = `${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`;
  const response = await fetch(url, { signal: AbortSignal.timeout(DISCOVERY_TIMEOUT_MS) });
  if (!response.ok) throw new Error(`OpenID Connect discovery returned HTTP ${response.status}.`);
  const configuration = (await response.json()) as ProviderMetadata;
  if (configuration.issuer !== issuer)
    throw new Error(`its discovery document has the issuer ${configuration.issuer}. Set "issuer" to that value.`);
  return configuration;
}

export function getGrantingValue(permission: Permission, { permissions }: Pick<JwtOptions, 'permissions'>): string {
  return permissions?.[permission] ?? `stepagent:${permission}`;
}

/** `grantedValues` are the values of the token's permissions claim. */
export function toIdentity(
  claims: JWTPayload,
  grantedValues: unknown[],
  options: Omit<JwtOptions, 'audience'>,
): Required<CallerIdentity> {
  const { issuer, context = {} } = options;
  const contextClaims = Object.entries(context).filter(([, name]) => claims[name] !== undefined);
  const caller = `jwt:${issuer}#${claims.sub}`;
  return {
    caller,
    name: caller,
    permissions: PERMISSIONS.filter((name) => grantedValues.includes(getGrantingValue(name, options))),
    context: Object.fromEntries(contextClaims.map(([key, name]) => [key, claims[name]])) as JsonObject,
  };
}
