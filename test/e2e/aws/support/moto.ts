import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { getInstalledPath } from '../../../support/installed-tool.ts';
import { ACCOUNT, REGION } from '../../../support/template.ts';

export const TEST_ACCESS_KEY_ID = 'tester';

export const getMotoPython = () => getInstalledPath('moto/bin/python', 'install-aws-engines.sh');

/** Starts moto, which sends its own calls to Lambda to `proxyPort`. `config` points an SDK client at it. */
export async function startMoto(proxyPort = 0) {
  const child = spawn(getMotoPython(), [fileURLToPath(new URL('moto-server.py', import.meta.url))], {
    env: {
      AWS_ACCESS_KEY_ID: TEST_ACCESS_KEY_ID,
      AWS_SECRET_ACCESS_KEY: 'none',
      AWS_EC2_METADATA_DISABLED: 'true',
      AWS_CONFIG_FILE: '/dev/null',
      AWS_SHARED_CREDENTIALS_FILE: '/dev/null',
      MOTO_ACCOUNT_ID: ACCOUNT,
      MOTO_EC2_LOAD_DEFAULT_AMIS: 'false',
      MOTO_PORT: String(proxyPort),
    },
  });
  const stderrChunks = [];
  child.stderr.on('data', (chunk) => stderrChunks.push(chunk));
  const exitPromise = once(child, 'close');
  const [port] = await Promise.race([once(createInterface(child.stdout), 'line'), exitPromise.then(() => [])]);
  if (!port) throw new Error(`moto did not start. ${stderrChunks.join('')}`);

  const url = `http://127.0.0.1:${port}`;
  await fetch(`${url}/moto-api/config`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ stepfunctions: { execute_state_machine: true }, lambda: { use_docker: false } }),
  });
  return {
    url,
    config: {
      endpoint: url,
      region: REGION,
      credentials: { accessKeyId: TEST_ACCESS_KEY_ID, secretAccessKey: 'none' },
    },
    async close() {
      child.stdin.end();
      await exitPromise;
    },
  };
}
