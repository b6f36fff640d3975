import { type Static, Type } from 'typebox';
import { secretRefSchema } from '../../core/manifest/common-schemas.ts';
import type { SecretRequirement } from '../../core/manifest/requirements.ts';
import type { ToolEffect } from '../../core/manifest/tool.ts';
import { authSchema, listAuthRequirements } from '../network/auth-define.ts';
import { checkUrl } from '../network/url-define.ts';
import type { ToolCompileContext, ToolDraft, ToolType } from '../tool-type.ts';
import type { McpConfig } from './config.ts';
import type { SkillsConfig } from './skills/catalog.ts';

const stringOrSecretSchema = Type.Union([Type.String(), secretRefSchema]);

const schema = Type.Object({
  url: stringOrSecretSchema,
  auth: Type.Optional(authSchema),
  headers: Type.Optional(Type.Record(Type.String(), stringOrSecretSchema)),
  allow: Type.Optional(Type.Array(Type.String(), { minItems: 1 })),
  allowPrivate: Type.Optional(Type.Boolean()),
});

/** `effect` is a key of every tool. The draft's `write` means "as discovered", so the author's value is in `config`. */
type McpDefinition = Static<typeof schema> & { effect?: ToolEffect };

export const mcpType: ToolType<typeof schema> = {
  schema,
  compile: (definition, context) => [compileServer(definition, context)],
};

export const mcpSkillsType: ToolType<typeof schema> = {
  schema,
  compile(definition, context): ToolDraft<SkillsConfig>[] {
    for (const name of context.fixed.filter((fixedName) => fixedName !== 'uri' && fixedName !== 'path')) {
      context
        .getChild('fixed', name)
        .reportDiagnostic(`An mcp_skills tool has no parameter "${name}".`, 'Send the value in `headers`.');
    }
    const draft = compileServer(definition, context);
    return [{ ...draft, config: { ...draft.config, isSkillReader: true }, effect: 'read' }];
  },
};

function compileServer(
  { url, auth, headers = {}, allow: allowedNames, allowPrivate, effect }: McpDefinition,
  context: ToolCompileContext,
): ToolDraft<McpConfig> {
  const { name, fixed: fixedNames } = context;
  const compiledHeaders = Object.entries(headers).map(([header, value]) => [
    header,
    typeof value === 'string' ? context.getChild('headers', header).compileText(value) : value,
  ]);
  const secrets = [url, ...Object.values(headers)].flatMap((value): SecretRequirement[] =>
    typeof value === 'string' ? [] : [{ kind: 'secret', name: value.secret }],
  );
  const requirements = [...secrets, ...listAuthRequirements(auth)];
  if (typeof url === 'string') {
    const urlContext = context.getChild('url');
    if (checkUrl(url, { sendsSecret: requirements.length > 0, allowPrivate }, urlContext) && url.includes('{{')) {
      urlContext.reportDiagnostic(
        "An MCP server's URL cannot contain a reference.",
        'Pass the value in `headers` or `fixed`.',
      );
    }
  }
  return {
    name,
    description: '',
    parameters: { type: 'object' },
    runner: 'mcp',
    config: {
      name,
      url,
      auth,
      headers: Object.fromEntries(compiledHeaders),
      allow: allowedNames,
      allowPrivate,
      fixed: fixedNames,
      effect,
    },
    discovers: true,
    effect: 'write',
    needs: requirements,
  };
}
