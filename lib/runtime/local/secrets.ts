import { existsSync, readFileSync } from 'node:fs';
import { parseEnv } from 'node:util';
import type { ResourceRequirement } from '../../core/manifest/requirements.ts';

export type Environment = Record<string, string | undefined>;

/** Adds the variables of the working directory's `.env` that `env` lacks, and returns `env`. */
export function loadDotEnv(env: Environment): Environment {
  // Node's built-in loader treats a byte order mark as part of the first variable name.
  const text = existsSync('.env') ? new TextDecoder().decode(readFileSync('.env')) : '';
  for (const [name, value] of Object.entries(parseEnv(text))) env[name] ??= value;
  return env;
}

export function toVariableName(secretName: string): string {
  return secretName.toUpperCase().replace(/[^A-Z0-9]/g, '_');
}

export function createEnvironmentSecretReader(env: Environment): (name: string) => Promise<string> {
  return async (name) => {
    const value = env[toVariableName(name)]?.trim();
    if (!value)
      throw new Error(`The secret ${name} is not set. Set ${toVariableName(name)} in the environment or in .env.`);
    return value;
  };
}

/** Lists the unset environment variables of the secrets in `requirements`. */
export function listMissingVariables(env: Environment, requirements: ResourceRequirement[]): string[] {
  const variables = requirements.flatMap((requirement) =>
    requirement.kind === 'secret' ? [toVariableName(requirement.name)] : [],
  );
  return [...new Set(variables)].filter((variable) => !env[variable]?.trim());
}
