import type { Run } from '../../../runs/log/run.ts';

/** Returns the `stepagent runs` command that applies `action` to `run`, on the run's stage. */
export function buildRunCommand(action: 'show' | 'approve' | 'deny', run: Run, approvalId?: string): string {
  const stage = run.created.origin?.stage;
  return ['stepagent runs', action, run.id, approvalId, stage && `--stage ${stage}`].filter(Boolean).join(' ');
}
