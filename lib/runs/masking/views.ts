import { Masker } from '../../core/masking/masker.ts';
import type { Run } from '../log/run.ts';

/** Returns `run` with its original request and call arguments. The result must not be persisted or displayed. */
export function getUnmaskedRun(run: Run): Run {
  return run.views?.unmasked ?? run;
}

export function getMaskedRun(run: Run): Run {
  return run.views?.masked ?? run;
}

export function getMasker(run: Run): Masker {
  return run.views?.masker ?? new Masker(run.created.redact);
}
