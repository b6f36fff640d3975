import { randomUUID } from 'node:crypto';
import { existsSync, linkSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import type { ExecutionState } from '../../engine/services.ts';

const SQLITE_BUSY = 5;

/** A `server` resumes its runs when it restarts; a `command` does not. */
export type OwnerKind = 'server' | 'command';

/**
 * Records which process owns each execution. Each running execution has a file that identifies its owner's lock file. A
 * process id could be reused, whereas the operating system releases a lock when its process exits.
 */
export class ExecutionLocks {
  readonly #directory: string;
  readonly #ownerName: string;
  #ownerLock: DatabaseSync | undefined;

  constructor(directory: string, kind: OwnerKind) {
    this.#directory = directory;
    this.#ownerName = `${kind}-${randomUUID()}.lock`;
    mkdirSync(directory, { recursive: true });
  }

  /**
   * Returns false if a running process owns `executionName`. If two processes replace an exited owner concurrently,
   * the run log still prevents conflicting updates.
   */
  acquire(executionName: string): boolean {
    const ownerName = this.#readOwnerName(executionName);
    if (ownerName !== undefined && !this.#isAlive(ownerName)) {
      for (const name of [executionName, ownerName]) rmSync(join(this.#directory, name), { force: true });
    }
    this.#ownerLock ??= lockFile(join(this.#directory, this.#ownerName));
    const path = join(this.#directory, executionName);
    const temporaryPath = `${path}.${this.#ownerName}`;
    writeFileSync(temporaryPath, this.#ownerName);
    try {
      linkSync(temporaryPath, path);
      return true;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'EEXIST') return false;
      throw error;
    } finally {
      rmSync(temporaryPath);
    }
  }

  release(executionName: string): void {
    rmSync(join(this.#directory, executionName), { force: true });
  }

  getState(executionName: string): ExecutionState {
    const ownerName = this.#readOwnerName(executionName);
    if (ownerName === undefined) return 'absent';
    if (this.#isAlive(ownerName)) return 'running';
    // The owner may have released the execution and exited since its name was read.
    return this.#readOwnerName(executionName) === ownerName ? 'exited' : this.getState(executionName);
  }

  /** The names of the executions that have an owner, which may have exited. */
  listExecutions(): string[] {
    return readdirSync(this.#directory).filter((name) => !name.endsWith('.lock'));
  }

  isOwnedByCommand(executionName: string): boolean {
    return this.#readOwnerName(executionName)?.startsWith('command-') ?? false;
  }

  close(): void {
    this.#ownerLock?.close();
    this.#ownerLock = undefined;
    rmSync(join(this.#directory, this.#ownerName), { force: true });
  }

  #isAlive(ownerName: string): boolean {
    return ownerName === this.#ownerName || isFileLocked(join(this.#directory, ownerName));
  }

  #readOwnerName(executionName: string): string | undefined {
    try {
      return readFileSync(join(this.#directory, executionName), 'utf8') || 'unknown';
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
      throw error;
    }
  }
}

/** SQLite is Node's only portable way to lock a file. The lock lasts until the connection is closed. */
function lockFile(path: string): DatabaseSync {
  const database = new DatabaseSync(path);
  database.exec('PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE');
  return database;
}

function isFileLocked(path: string): boolean {
  try {
    using database = new DatabaseSync(path, { readOnly: true });
    database.exec('PRAGMA schema_version');
    return false;
  } catch (error) {
    if ((error as { errcode?: number }).errcode === SQLITE_BUSY) return true;
    if (existsSync(path)) throw error;
    return false;
  }
}
