import { fork } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { pathToFileURL } from 'node:url';
import { ISOLATED_ENV } from './workspace.mjs';

/** Hosts a bundle in its own process, which starts at the first invocation and then stays warm. */
export class HostedFunction {
  /** The value of `performance.now()` when the process was spawned. */
  startedAt = 0;
  /** The total CPU time of the process, up to the end of its last invocation. */
  cpuMs = 0;
  /** The peak resident set size across all processes that have hosted the bundle. */
  peakMb = 0;
  invocationCount = 0;
  logBytes = 0;
  #responses = new EventEmitter();
  #options;
  #child;

  /** `options` are `file`, `env` and Node's `flags`. */
  constructor(options) {
    this.#options = options;
  }

  async invoke(event) {
    this.#child ??= this.#spawn();
    const id = String(++this.invocationCount);
    this.#child.send({ id, event });
    const [{ result, error, cpuMs, peakMb = 0 }] = await once(this.#responses, id);
    this.cpuMs = cpuMs;
    this.peakMb = Math.max(this.peakMb, peakMb);
    if (error) throw Object.assign(new Error(error.message), error);
    return result ?? null;
  }

  /** Stops the process, so that the next invocation is a cold start. */
  async stop() {
    const child = this.#child;
    this.#child = undefined;
    this.cpuMs = 0;
    if (!child?.connected) return;
    child.disconnect();
    await once(child, 'exit');
  }

  #spawn() {
    const { file, env, flags = [] } = this.#options;
    this.startedAt = performance.now();
    const child = fork(new URL('host.mjs', import.meta.url), [pathToFileURL(file).href], {
      env: { ...ISOLATED_ENV, ...env },
      execArgv: flags,
      silent: true,
    });
    let stderrTail = '';
    child.stdout.on('data', (chunk) => {
      this.logBytes += chunk.length;
    });
    child.stderr.on('data', (chunk) => {
      stderrTail = (stderrTail + chunk).slice(-500);
    });
    child.on('message', (response) => this.#responses.emit(response.id, response));
    child.on('close', (code) => {
      if (child !== this.#child) return;
      this.#child = undefined;
      const error = { name: 'Runtime.ExitError', message: `${file} exited with code ${code}: ${stderrTail}` };
      for (const id of this.#responses.eventNames().filter(Number)) this.#responses.emit(id, { error, cpuMs: 0 });
    });
    return child;
  }
}
