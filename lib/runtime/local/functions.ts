import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import type { FunctionRequirement } from '../../core/manifest/requirements.ts';
import { SECRET } from '../../core/masking/masks.ts';
import { type Json, parseJson } from '../../core/util/json.ts';
import { readLimitedBytes } from '../../core/util/limit-bytes.ts';
import { getPackagePath } from '../../core/util/package-path.ts';
import type { CodeEvent } from '../../tools/code/protocol.ts';
import { encodeEvent, MAX_PAYLOAD_BYTES, toFunctionError } from '../../tools/lambda/payload.ts';
import { type FunctionInvoker, ToolError } from '../../tools/tool-runner.ts';
import { logLines } from './function-host/output.ts';
import { HAS_PROCESS_GROUPS, killOnParentExit } from './function-host/process-group.ts';

export interface LocalFunctionsOptions {
  /** Contains each asset in a subdirectory named after its hash. */
  assetsDirectory: string;
  env: Record<string, string | undefined>;
  log(line: string): void;
}

/**
 * The environment variables that a function inherits. `AWS_BEARER_TOKEN_BEDROCK` is excluded, since it is a
 * model's API key.
 */
const INHERITED_VARIABLE_PATTERN =
  /^(PATH|HOME|USERPROFILE|SYSTEMROOT|LANG|LANGUAGE|LC_\w+|TZ|TMPDIR|TEMP|TMP|AWS_(?!BEARER_TOKEN)\w+|(HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|NODE_(OPTIONS|EXTRA_CA_CERTS|USE_ENV_PROXY)|PYENV_(ROOT|VERSION))$/i;

/** The timeout for reading the log after an exit, since a process outside the process group may keep the pipe open. */
const LOG_GRACE_MS = 500;

/** Emulates Lambda by running each invocation in a new child process. */
export function createLocalFunctions({ assetsDirectory, env, log }: LocalFunctionsOptions): FunctionInvoker {
  const inheritedEnv = Object.fromEntries(
    Object.entries(env).filter(([name]) => INHERITED_VARIABLE_PATTERN.test(name)),
  );
  return {
    async invoke(target, payload, signal) {
      signal.throwIfAborted();
      const event = encodeEvent(payload);
      const child = await spawnFunctionHost(target, join(assetsDirectory, target.asset), inheritedEnv);
      // Subprocesses of the tool also write to these pipes, bypassing the wrapper's masking.
      const { logPattern } = (payload ?? {}) as Partial<CodeEvent>;
      const pattern = logPattern && new RegExp(logPattern, 'g');
      for (const stream of [child.stdout, child.stderr])
        logLines(stream, (line) => log(pattern ? line.replace(pattern, SECRET) : line));

      const responsePromise = readResponse(child, target.timeoutMs, signal);
      // If the child exits before reading the event, `readResponse` reports the failure.
      child.stdin.on('error', () => {}).end(event);
      const response: { result: Json } | { failure: Json } = parseJson(await responsePromise);
      if ('failure' in response) throw toFunctionError(response.failure);
      return response.result;
    },
  };
}

async function spawnFunctionHost(
  { runtime, handler, memoryMb }: FunctionRequirement,
  cwd: string,
  env: LocalFunctionsOptions['env'],
): Promise<ChildProcessWithoutNullStreams> {
  if (!existsSync(cwd)) throw new ToolError(`The tool's code is missing from ${cwd}. Start a new run.`);
  const hostDirectory = getPackagePath('lib/runtime/local/function-host');
  const [command, args] =
    runtime === 'node'
      ? [process.execPath, [`--max-old-space-size=${memoryMb}`, join(hostDirectory, 'host.mjs')]]
      : ['python3', ['-B', '-u', '-X', 'utf8', join(hostDirectory, 'host.py')]];

  const child = spawn(command, [...args, handler], {
    cwd,
    env,
    detached: HAS_PROCESS_GROUPS,
    stdio: ['pipe', 'pipe', 'pipe', 'pipe'],
  });
  await once(child, 'spawn').catch((error: NodeJS.ErrnoException) => {
    const reason = error.code === 'ENOENT' ? 'It is not installed, or not on the PATH.' : error.message;
    throw new ToolError(`This tool requires ${command}, which could not be started. ${reason}`);
  });
  return child;
}

/** Settles once `child` has exited and its descendants have been killed. */
async function readResponse(
  child: ChildProcessWithoutNullStreams,
  timeoutMs: number,
  signal: AbortSignal,
): Promise<string> {
  const killChild = killOnParentExit(child);
  const responsePipe = child.stdio[3] as Readable;
  let stopReason: string | undefined;
  const stopChild = (reason: string): void => {
    stopReason ??= reason;
    killChild();
    responsePipe.destroy();
  };

  const responsePromise = readLimitedBytes(
    responsePipe,
    MAX_PAYLOAD_BYTES,
    () => new Error('returned more than the limit of 6 MB'),
  ).catch((error: Error) => stopChild(error.message));
  child.on('exit', () => {
    killChild();
    setTimeout(() => {
      child.stdout.destroy();
      child.stderr.destroy();
    }, LOG_GRACE_MS).unref();
  });

  const onAbort = (): void => stopChild('was stopped before it finished');
  const timer = setTimeout(stopChild, timeoutMs, `timed out after ${timeoutMs / 1000}s`);
  signal.addEventListener('abort', onAbort);
  if (signal.aborted) onAbort();
  const [[exitCode, exitSignal], response] = await Promise.all([once(child, 'close'), responsePromise]);
  signal.removeEventListener('abort', onAbort);
  clearTimeout(timer);

  if (stopReason) throw new Error(`The function ${stopReason}.`);
  if (exitCode !== 0 || !response?.length) {
    throw new Error(
      `The function exited (${exitSignal ?? `code ${exitCode}`}) without a result. Check its log for the cause.`,
    );
  }
  return response.toString();
}
