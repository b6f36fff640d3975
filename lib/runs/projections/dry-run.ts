import type { DryRunEffect } from '../log/records.ts';
import type { Run, RunCall } from '../log/run.ts';

/** Earlier releases stored only a message that starts with one of these prefixes. */
const LEGACY_MESSAGE_PREFIXES: [DryRunEffect, string][] = [
  ['recorded', 'Dry run: this write'],
  ['skipped', 'Dry run: this step'],
];

/** Returns what a dry run did instead of executing `call`, or undefined if it did not intercept the call. */
export function findDryRunEffect({ created }: Run, { result, refusal: rejection }: RunCall): DryRunEffect | undefined {
  if (!created.dryRun || result?.status !== 'cancelled') return undefined;
  const { dryRun: storedEffect = rejection?.dryRun, output } = result;
  return storedEffect ?? LEGACY_MESSAGE_PREFIXES.find(([, prefix]) => String(output).startsWith(prefix))?.[0];
}
