import { conformValue } from '../../core/json-schema/conform.ts';
import { applyDefaults } from '../../core/json-schema/declared.ts';
import { filterKeys } from '../../core/json-schema/keywords.ts';
import { isArgumentSent, listDeclaredArguments } from '../../core/json-schema/tool-arguments.ts';
import { listSchemaViolations } from '../../core/json-schema/validate.ts';
import type { TemplateScope } from '../../core/manifest/template.ts';
import type { Tool } from '../../core/manifest/tool.ts';
import { BACKSLASH_HINT } from '../../core/messages/loose-json.ts';
import { UnsafeValueError } from '../../core/templates/embed.ts';
import { getArgumentRenderer } from '../../core/templates/render-arguments.ts';
import { MAX_DEPTH } from '../../core/util/depth.ts';
import { isObject, type Json, type JsonObject, stringifyJson } from '../../core/util/json.ts';
import { truncateText } from '../../core/util/text.ts';
import { omitFixedArguments } from './deployed-tools.ts';

const MAX_LISTED_NAMES = 30;
const MAX_NAME_CHARS = 100;

/** Returns the arguments of `tool` for `input`: conformed, validated, and merged with defaults and `fixed` values. */
export function resolveArguments(
  tool: Tool,
  input: Json,
  scope: TemplateScope,
): { args: JsonObject } | { validationErrors: string[] } {
  if (!isObject(input)) {
    // The model's history contains `{}` for non-object arguments, so the error message must state the cause.
    const hint = typeof input === 'string' && input.includes('\\') ? ` ${BACKSLASH_HINT}` : '';
    return { validationErrors: [`they must be one JSON object, at most ${MAX_DEPTH} levels deep.${hint}`] };
  }
  const modelArguments = conformValue(tool.parameters, omitFixedArguments(tool, input)) as JsonObject;
  const schemaErrors = listSchemaViolations(tool.parameters, modelArguments);
  const validationErrors = schemaErrors.length > 0 ? schemaErrors : describeUndeclaredArguments(tool, modelArguments);
  if (validationErrors.length > 0) return { validationErrors };
  const defaultArguments = filterKeys(
    applyDefaults(tool.parameters, modelArguments),
    (name) => isArgumentSent(tool, name) && !tool.serverDefaults?.includes(name),
  );
  const fixedTemplates = Object.fromEntries(
    Object.entries(tool.fixed).filter(([name]) => !tool.unusedFixed?.includes(name)),
  );
  try {
    return {
      args: {
        ...modelArguments,
        ...defaultArguments,
        ...(getArgumentRenderer(tool)({ object: fixedTemplates }, scope) as JsonObject),
      },
    };
  } catch (error) {
    if (error instanceof UnsafeValueError) return { validationErrors: [error.message] };
    throw error;
  }
}

/** An argument that the tool ignores, such as `dryRun: true`, would mislead the model and the approver. */
function describeUndeclaredArguments(tool: Tool, args: JsonObject): string[] {
  const undeclaredNames = Object.keys(args).filter((name) => !isArgumentSent(tool, name));
  if (undeclaredNames.length === 0) return [];
  const declaredNames = listDeclaredArguments(tool).filter((name) => !Object.hasOwn(tool.fixed, name));
  return [
    `this tool has no parameter ${formatNames(undeclaredNames)}. It accepts ${formatNames(declaredNames) || 'none'}.`,
  ];
}

function formatNames(names: string[]): string {
  const quotedNames = names.slice(0, MAX_LISTED_NAMES).map((name) => stringifyJson(truncateText(name, MAX_NAME_CHARS)));
  return [...quotedNames, ...(names.length > quotedNames.length ? ['…'] : [])].join(', ');
}
