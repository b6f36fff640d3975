import type { JwtOptions } from './identity/jwt.ts';

/** Authenticates callers with an OpenID Connect issuer instead of IAM. */
export interface JwtAuth {
  readonly jwt: JwtOptions;
  /**
   * The web origins whose pages may call the API, such as `https://app.example.com`.
   * @default none
   */
  readonly corsOrigins?: string[];
}

/** Signs in the console's users by the authorization code flow with PKCE. The claims are those of the ID token. */
export interface OidcOptions extends Pick<JwtOptions, 'issuer' | 'permissions'> {
  /** The id of a public client, which has no secret. Providers call it a single-page application. */
  readonly clientId: string;
  /** @default `openid`, `profile` and `email`, and `groups` if the provider's discovery document lists it */
  readonly scopes?: string[];
  /**
   * The claim that lists a user's permissions. Only an administrator may be able to change its value.
   * @default `groups`, `roles` and `cognito:groups`
   */
  readonly permissionsClaim?: string;
  /**
   * The claim from which each key of a run's `context` comes. It is merged over `auth.jwt.context`.
   * A user whose token lacks one of these claims has no access.
   * @default `auth.jwt.context`
   */
  readonly context?: Record<string, string>;
}

export interface ConsoleSettings {
  oidc: OidcOptions;
  /** The origin of the bucket's presigned upload URLs. */
  uploadOrigin?: string;
}

/** The directory of the console's files, in a layer of the API's function. */
export const CONSOLE_LAYER_DIRECTORY = 'console';

/** The environment variables that the construct sets on the API's function, in addition to the stack's. */
export interface ApiSettings {
  /** A {@link JwtAuth} as JSON. Without it, auth is IAM. */
  STEPAGENT_AUTH?: string;
  /** {@link ConsoleSettings} as JSON. Without it, the console is not served. */
  STEPAGENT_CONSOLE?: string;
}
