import { listSlackTargets, type SlackTarget } from '../../../../core/manifest/tool.ts';
import type { Manifest } from '../../../../core/manifest/workflow.ts';
import { computeFingerprint } from '../../../../core/util/hash.ts';

/**
 * `toolName` is the name in the manifest. The id excludes `approvers` and `token`, so that a deployment which changes
 * them applies to the messages that are already posted.
 */
export function computeTargetId(toolName: string, { channel, signingSecret }: SlackTarget): string {
  return computeFingerprint([toolName, channel, signingSecret.secret]).slice(0, 16);
}

export function findSlackTarget({ tools }: Manifest, targetId: string): SlackTarget | undefined {
  return tools.flatMap((tool) =>
    listSlackTargets(tool).filter((target) => computeTargetId(tool.name, target) === targetId),
  )[0];
}
