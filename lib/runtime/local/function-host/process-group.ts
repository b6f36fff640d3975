import { type ChildProcess, spawn } from 'node:child_process';

/** Windows has no process groups, but terminates the children of a process that exits. */
export const HAS_PROCESS_GROUPS = process.platform !== 'win32';

/**
 * Returns a function that kills the detached `child` and its descendants. They are also killed if this process
 * exits, even on SIGKILL or while `child` is unresponsive: a shell waits for EOF on a pipe that this process keeps
 * open.
 */
export function killOnParentExit(child: ChildProcess): () => void {
  if (!HAS_PROCESS_GROUPS) return () => child.kill('SIGKILL');

  const watchdog = spawn('/bin/sh', ['-c', 'read _; kill -s KILL -- "-$0"', String(child.pid)], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
    env: {},
  });
  watchdog.on('error', () => child.kill('SIGKILL'));
  return () => watchdog.stdin?.destroy();
}
