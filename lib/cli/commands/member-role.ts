import { compilePath } from '../../compiler/index.ts';
import type { Environment } from '../../runtime/local/secrets.ts';
import { buildMemberRoleTemplate } from '../../tools/aws/member-role.ts';
import { EXIT_CODES, UsageError } from '../exit.ts';
import { printJson } from '../output/terminal.ts';
import { resolvePathArgument } from '../paths.ts';
import type { StageOptions } from '../stage.ts';

export function printMemberRoleTemplate(_env: Environment, path: string | undefined, { stage }: StageOptions): number {
  const resolvedPath = resolvePathArgument(path);
  const tools = compilePath(resolvedPath, { stage })
    .flatMap((definition) => [definition, ...('agents' in definition ? definition.agents : [])])
    .flatMap(({ manifest }) => manifest.tools);
  const template = buildMemberRoleTemplate(tools, stage);
  if (!template)
    throw new UsageError(
      `No tool in ${resolvedPath} has a "role". Give an aws or cloudtrail tool one, such as arn:aws:iam::{{alert.account}}:role/StepagentRead.`,
    );
  printJson(template);
  return EXIT_CODES.ok;
}
