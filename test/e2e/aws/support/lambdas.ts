import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { cpSync, existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { createTempDirectory } from '../../../support/files.ts';
import { REGION } from '../../../support/template.ts';

const LOOPBACK_GUARD_PATH = fileURLToPath(new URL('../../../support/loopback-only.cjs', import.meta.url));

/** Runs a stack's functions as Lambda does: one invocation at a time in a process, and more processes as needed. */
export function hostFunctions(assembly, endpoint) {
  const rootDirectory = createTempDirectory();
  cpSync(new URL('bootstrap.mjs', import.meta.url), join(rootDirectory, 'bootstrap.mjs'));
  cpSync(LOOPBACK_GUARD_PATH, join(rootDirectory, 'guard.cjs'));
  const processes = new Set();
  const logs = [];
  const responses = [];

  const unpackAssets = (name, contents) => {
    const directory = join(rootDirectory, name);
    if (!existsSync(directory))
      for (const content of contents) cpSync(assembly.getAssetDirectory(content), directory, { recursive: true });
    return directory;
  };

  const startProcess = ({ name, properties }) => {
    const { Code, Handler, Layers = [], Environment, MemorySize } = properties;
    const layers = Layers.map(
      (layer) => assembly.resources.find((resource) => resource.name === layer).properties.Content,
    );
    const optDirectory = unpackAssets(`${name}-opt`, layers);
    const variables = Object.entries(Environment?.Variables ?? {});
    const child = fork(join(rootDirectory, 'bootstrap.mjs'), {
      // The process can read only `rootDirectory`, so it cannot load packages from node_modules.
      execArgv: [
        '--permission',
        '--allow-net',
        `--allow-fs-read=${rootDirectory}`,
        '--require',
        join(rootDirectory, 'guard.cjs'),
      ],
      cwd: unpackAssets(basename(Code.S3Key, '.zip'), [Code]),
      silent: true,
      env: {
        ...Object.fromEntries(variables.map(([key, value]) => [key, value === '/opt' ? optDirectory : value])),
        _HANDLER: Handler,
        AWS_LAMBDA_FUNCTION_NAME: name,
        AWS_LAMBDA_FUNCTION_MEMORY_SIZE: String(MemorySize),
        AWS_REGION: REGION,
        AWS_ENDPOINT_URL: endpoint,
        AWS_EC2_METADATA_DISABLED: 'true',
        // The proxy identifies the caller by its access key id.
        AWS_ACCESS_KEY_ID: name,
        AWS_SECRET_ACCESS_KEY: 'none',
      },
    });
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => logs.push(String(chunk)));
    const host = { name, child, exitPromise: once(child, 'close').then(() => processes.delete(host)) };
    processes.add(host);
    return host;
  };

  return {
    /** The stdout and stderr of all functions. */
    logs,
    getInvocationCount: () => responses.length,
    waitForResponses: () => Promise.all(responses),
    async invoke(target, event) {
      const host = [...processes].find(({ name, isBusy }) => name === target.name && !isBusy) ?? startProcess(target);
      host.isBusy = true;
      const timeoutMs = target.properties.Timeout * 1000;
      const timer = setTimeout(() => host.child.kill('SIGKILL'), timeoutMs);
      const context = { functionName: target.name, invokedFunctionArn: target.arn, awsRequestId: randomUUID() };
      host.child.send({ event, context, deadline: Date.now() + timeoutMs }, () => {});
      const exitResponse = { hasFailed: true, payload: { errorType: 'Runtime.ExitError', errorMessage: logs.at(-1) } };
      responses.push(Promise.race([once(host.child, 'message'), host.exitPromise.then(() => [exitResponse])]));
      const [response] = await responses.at(-1);
      clearTimeout(timer);
      host.isBusy = false;
      return response;
    },
    async stop() {
      for (const { child } of processes) child.kill('SIGKILL');
      await Promise.all([...processes].map(({ exitPromise }) => exitPromise));
    },
  };
}
