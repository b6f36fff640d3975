import type { Tool } from '../../core/manifest/tool.ts';
import { computeFingerprint } from '../../core/util/hash.ts';
import type { AwsConfig } from '../../tools/aws/run.ts';
import type { CodeConfig } from '../../tools/code/run.ts';
import type { HttpConfig } from '../../tools/http/config.ts';
import type { SqlConfig } from '../../tools/sql/run.ts';

const VERSION_PREFIX = '2:';

/** Hashes the tool's behaviour and approval policy. A changed description does not invalidate pending calls. */
export function computeToolFingerprint(tool: Tool): string {
  const { runner, definitionHash, fixed, effect, approval } = tool;
  const hashedFields = [runner, definitionHash, fixed, effect, approval.when, approval.unless];
  return VERSION_PREFIX + hashFields(tool, hashedFields);
}

/**
 * A dry run authorizes a write without an approval, so `runsInDryRun` must invalidate that authorization. It is hashed
 * only if it is set, so that other tools keep their stored fingerprints.
 */
function hashFields({ runsInDryRun }: Tool, fields: unknown[]): string {
  return computeFingerprint(runsInDryRun ? [...fields, 'runsInDryRun'] : fields).slice(0, 16);
}

/** Whether release 0.1.0 stored `fingerprint`. */
export function isFormat1Fingerprint(fingerprint: string): boolean {
  return !fingerprint.startsWith(VERSION_PREFIX);
}

/**
 * Compares `tool` with a fingerprint from a run log. Format 1 fingerprints also cover Stepagent's wrappers and library
 * versions, so a mismatch does not prove that the author changed the tool.
 */
export function compareFingerprint(tool: Tool, storedFingerprint: string): 'unchanged' | 'changed' | 'unverifiable' {
  if (!isFormat1Fingerprint(storedFingerprint))
    return storedFingerprint === computeToolFingerprint(tool) ? 'unchanged' : 'changed';
  const { runner, parameters, fixed, effect, approval, format1Asset: asset } = tool;
  const requirements = tool.needs.map((requirement) =>
    asset && requirement.kind === 'function' ? { ...requirement, asset } : requirement,
  );
  const hashedFields = [
    runner,
    toFormat1Config({ ...tool, needs: requirements }),
    parameters,
    fixed,
    effect,
    approval.when,
    approval.unless,
    requirements,
  ];
  return storedFingerprint === hashFields(tool, hashedFields) ? 'unchanged' : 'unverifiable';
}

/**
 * In format 1 a runner applied defaults from its config, which the approver did not see. They are restored here as
 * empty, so the fingerprint of a tool that had any does not match, and its approvals are requested again.
 */
function toFormat1Config({ runner, config, needs: requirements }: Tool): unknown {
  if (runner === 'code') return { ...(config as CodeConfig), function: requirements[0] };
  if (runner === 'aws') return { ...(config as AwsConfig), action: undefined };
  if (runner === 'http') return { defaults: {}, ...(config as HttpConfig) };
  const query = runner === 'sql' && (config as SqlConfig).query;
  if (!query) return config;
  const parameters = query.parameters.map((name) => ({ name, fallback: null }));
  return { ...(config as SqlConfig), query: { ...query, parameters } };
}
