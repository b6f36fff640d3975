import { GetSecretValueCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { LRUCache } from 'lru-cache';
import { createClientConfig } from './client-config.ts';

/** A rotated secret takes effect within this time. */
const CACHE_TTL_MS = 60_000;

export function createSecretsManagerReader(): (name: string) => Promise<string> {
  const client = new SecretsManagerClient(createClientConfig());
  const cache = new LRUCache<string, string>({
    max: 100,
    ttl: CACHE_TTL_MS,
    async fetchMethod(SecretId) {
      const { SecretString } = await client.send(new GetSecretValueCommand({ SecretId })).catch((error: Error) => {
        if (error.name !== 'ResourceNotFoundException') throw error;
        return { SecretString: undefined };
      });
      if (SecretString?.trim()) return SecretString.trim();
      throw new Error(
        `The secret ${SecretId} is not set. Run: aws secretsmanager create-secret --name ${SecretId} --secret-string <value>`,
      );
    },
  });
  return (name) => cache.forceFetch(name);
}
