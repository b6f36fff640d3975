// The data that the server of the hosted console passes to its page.

import type { JsonObject } from '../../core/util/json.ts';
import type { Permission } from './routes.ts';

export interface ConsoleUser {
  /** The profile's name, which the user may be able to edit. */
  displayName: string;
  /** Recorded in `by`. It ends with the provider's stable identifier. */
  name: string;
  permissions: readonly Permission[];
  /** The context of the user's runs, from the token's claims. A request may not supply another. */
  context: JsonObject;
}

/** The response of `console/target`. */
export interface ConsoleTarget {
  /** Set if `stepagent dev` forwards requests to a deployed stack. */
  stack?: string;
  /** Set in the hosted console. */
  user?: ConsoleUser;
}

/** The fields of an OpenID provider's discovery document that the console uses. */
export type ProviderMetadata = {
  issuer: string;
  jwks_uri: string;
  authorization_endpoint: string;
  token_endpoint: string;
  end_session_endpoint?: string;
  revocation_endpoint?: string;
  scopes_supported?: string[];
};

export interface OidcClientSettings {
  provider: ProviderMetadata;
  clientId: string;
  scopes: string[];
}

/** The JSON in the page's `meta` element named {@link HOSTED_SETTINGS_NAME}. `error` is set if discovery failed. */
export type HostedSettings = OidcClientSettings | { error: string };

export const HOSTED_SETTINGS_NAME = 'stepagent-hosted';

/** The path of the hosted page, under the API's stage. Its assets and its API are below it. */
export const CONSOLE_PATH = '/console';
