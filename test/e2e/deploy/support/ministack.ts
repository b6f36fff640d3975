import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { setDefaultCACertificates } from 'node:tls';
import { expect } from '@jest/globals';
import { REPOSITORY_ROOT } from '../../../support/cli.ts';
import { createTempDirectory } from '../../../support/files.ts';
import { getInstalledPath } from '../../../support/installed-tool.ts';

export const ACCOUNT = '000000000000';
export const REGION = 'us-east-1';

const RUNTIME_DIRECTORY = join(REPOSITORY_ROOT, 'test/e2e/deploy/support/runtime');

export const getToolPath = (relativePath) => getInstalledPath(relativePath, 'install-deploy-tools.sh');

/** Loads the socket guard into Python processes, and makes pip use only the downloaded wheels. */
export function getPythonEnvironment() {
  return {
    PYTHONPATH: [RUNTIME_DIRECTORY, join(REPOSITORY_ROOT, 'test/e2e/aws/support')].join(delimiter),
    PIP_NO_INDEX: 'true',
    PIP_FIND_LINKS: getToolPath('wheels'),
  };
}

/**
 * Starts MiniStack with IAM enforcement, and points `process.env` at it, so SDK clients and child processes use it.
 * Functions send their Bedrock requests to `bedrockUrl`.
 */
export async function startMiniStack(bedrockUrl) {
  const directory = createTempDirectory();
  const { certificatePath, keyPath } = createCertificate(directory);
  const functionEnvironment = {
    NODE_OPTIONS: `${process.env.NODE_OPTIONS} --require ${JSON.stringify(join(RUNTIME_DIRECTORY, 'lambda-runtime.cjs'))}`,
    NODE_EXTRA_CA_CERTS: certificatePath,
    PYTHONPATH: getPythonEnvironment().PYTHONPATH,
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_ENDPOINT_URL_BEDROCK_RUNTIME: bedrockUrl,
  };
  const serverPath = join(REPOSITORY_ROOT, 'test/e2e/deploy/support/ministack-server.py');
  const child = spawn(getToolPath('ministack/bin/python'), [serverPath, ...Object.keys(functionEnvironment)], {
    env: {
      ...functionEnvironment,
      PATH: process.env.PATH,
      TMPDIR: directory,
      AUTH: 'true',
      USE_SSL: 'true',
      MINISTACK_SSL_CERT: certificatePath,
      MINISTACK_SSL_KEY: keyPath,
      BIND_HOST: '127.0.0.1',
      IOT_MTLS_ENABLED: '0',
      SFTP_ENABLED: '0',
    },
  });
  const stderrPromise = text(child.stderr);
  const [port] = await Promise.race([once(createInterface(child.stdout), 'line'), stderrPromise.then(() => [])]);
  if (!port) throw new Error(`MiniStack did not start:\n${await stderrPromise}`);

  const url = `https://127.0.0.1:${port}`;
  setDefaultCACertificates([readFileSync(certificatePath, 'utf8')]);
  Object.assign(process.env, getPythonEnvironment(), {
    AWS_ENDPOINT_URL: url,
    AWS_ENDPOINT_URL_S3: url,
    AWS_REGION: REGION,
    AWS_ACCESS_KEY_ID: 'test',
    AWS_SECRET_ACCESS_KEY: 'test',
    NODE_EXTRA_CA_CERTS: certificatePath,
    AWS_CA_BUNDLE: certificatePath,
    CDK_HOME: directory,
  });
  return {
    /** Converts a stack's `ApiUrl` output to the URL at which MiniStack serves that API. */
    resolveApiUrl(apiUrl) {
      const { hostname, pathname } = new URL(apiUrl);
      return `${url}/_aws/execute-api/${hostname.split('.')[0]}${pathname}`;
    },
    async stop() {
      child.stdin.end();
      // Unlike CloudFormation, MiniStack only logs a nested stack's failure to delete a resource.
      expect((await stderrPromise).match(/Nested-stack .*fail.*/g)).toBeNull();
    },
  };
}

/** The policies of the buckets and queues deny requests that do not use TLS. */
function createCertificate(directory) {
  const [certificatePath, keyPath] = [join(directory, 'certificate.pem'), join(directory, 'key.pem')];
  const options = '-x509 -nodes -newkey rsa:2048 -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1,DNS:localhost';
  execFileSync('openssl', ['req', ...options.split(' '), '-out', certificatePath, '-keyout', keyPath], {
    stdio: 'pipe',
  });
  return { certificatePath, keyPath };
}
