import { mkdirSync, mkdtempDisposableSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type LocalRuntime, openLocalRuntime } from '../runtime/local/runtime.ts';
import type { Environment } from '../runtime/local/secrets.ts';

const SCRIPTED_RETRY_DELAY_MS = 5;

/** A temporary directory with one store per case, so that cases share no memory, sessions or cost counters. */
export class CaseWorkspace implements Disposable {
  readonly #env: Environment;
  readonly #directory = mkdtempDisposableSync(join(tmpdir(), 'stepagent-test-'));
  readonly #assetsDirectory = join(this.#directory.path, 'assets');

  constructor(env: Environment) {
    this.#env = env;
    mkdirSync(this.#assetsDirectory);
  }

  /** Calls `callback` with a runtime on an empty data directory, and then deletes that directory. */
  async withRuntime<T>(
    isLive: boolean,
    callback: (runtime: LocalRuntime, dataDirectory: string) => Promise<T>,
  ): Promise<T> {
    using dataDirectory = mkdtempDisposableSync(join(this.#directory.path, 'case-'));
    // Cases share the assets, since bundling a tool or installing its packages is slow.
    symlinkSync(this.#assetsDirectory, join(dataDirectory.path, 'assets'), 'junction');
    await using runtime = openLocalRuntime({
      dataDirectory: dataDirectory.path,
      env: this.#env,
      log: () => {},
      isQueueingEnabled: true,
      retryDelayMs: isLive ? undefined : SCRIPTED_RETRY_DELAY_MS,
    });
    return await callback(runtime, dataDirectory.path);
  }

  [Symbol.dispose](): void {
    this.#directory.remove();
  }
}
