import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { Client } from '../../lib/client/index.ts';

export const TOKEN = 'test-token';

/** Starts `stepagent dev` in a project, on a free port. */
export async function startDev({ runCli }, ...args) {
  const env = { STEPAGENT_TOKEN: TOKEN, ...(typeof args.at(-1) === 'object' && args.pop().env) };
  const devProcess = runCli('dev', '--port', '0', ...args, { env });
  const lines = createInterface({ input: devProcess.child.stdout });
  const urlPromise = new Promise((resolve) =>
    lines.on('line', (line) => line.startsWith('API:') && resolve(line.split(/\s+/)[1])),
  );
  const url = await Promise.race([urlPromise, devProcess.then(({ stderr }) => Promise.reject(new Error(stderr)))]);
  const stopDev = async (signal) => {
    devProcess.child.kill(signal);
    await once(devProcess.child, 'close');
    return devProcess;
  };
  return { url, stop: stopDev, client: new Client({ url, token: TOKEN }) };
}
