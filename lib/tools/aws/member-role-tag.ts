/**
 * Tags the execution role of each function that assumes a role. A trust policy that named the execution role would be
 * rejected before the role exists, and would stop matching when it is replaced.
 */
export const MEMBER_ROLE_TAG = 'stepagent:member-role';

export function buildMemberRoleTagValue(stackName: string, stage: string | undefined, roleArn: string): string {
  // A role name may contain a comma, and a tag may not.
  const roleName = roleArn.split('/').at(-1)?.replaceAll(',', ' ');
  return [stackName, stage, roleName].filter(Boolean).join('/');
}
