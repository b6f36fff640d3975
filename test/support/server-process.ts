import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';

/**
 * Runs a server that logs its loopback port to stderr, with only `env` as its environment.
 * Resolves to its origin `url` and to `stop`, which the caller must call.
 */
export async function startServerProcess(command, args, env) {
  const child = spawn(command, args, { env, stdio: ['ignore', 'ignore', 'pipe'] });
  const closePromise = once(child, 'close');
  const logLines = [];
  const url = await new Promise((resolve, reject) => {
    createInterface({ input: child.stderr }).on('line', (line) => {
      logLines.push(line);
      const address = /listening on (?:http:\/\/)?(127\.0\.0\.1:\d+)/i.exec(line)?.[1];
      if (address) resolve(`http://${address}`);
    });
    closePromise.then(
      ([code]) => reject(new Error(`${command} exited with code ${code}:\n${logLines.join('\n')}`)),
      reject,
    );
  });
  const stopServer = async () => {
    child.kill();
    await closePromise;
  };
  return { url, stop: stopServer };
}
