import { type Static, Type } from 'typebox';
import { conformValue } from '../../core/json-schema/conform.ts';
import { isArgumentSent, listDeclaredArguments } from '../../core/json-schema/tool-arguments.ts';
import { listSchemaViolations } from '../../core/json-schema/validate.ts';
import type { CompileContext } from '../../core/manifest/compile-context.ts';
import { MAX_PREFETCH_CALLS, type PrefetchEntry } from '../../core/manifest/prefetch.ts';
import type { Template } from '../../core/manifest/template.ts';
import type { Tool } from '../../core/manifest/tool.ts';
import { listTemplateReferences } from '../../core/templates/render.ts';
import { getRootIdentifiers, parseExpression, ROOT_SCOPE } from '../../core/templates/syntax.ts';
import { isObject, type Json, type JsonObject } from '../../core/util/json.ts';
import { suggestName } from '../../core/util/suggest.ts';
import { findToolByName, listToolNames } from '../tool-names.ts';

const listOrReferenceSchema = Type.Union([Type.String(), Type.Array(Type.Unknown())], {
  description: 'Specify a list, or a reference such as "{{alert.entities.ip}}".',
});

export const prefetchSchema = Type.Array(
  Type.Object({
    tool: Type.String({ description: 'Specify the name of a read tool.' }),
    input: Type.Optional(
      Type.Union([Type.Record(Type.String(), Type.Unknown()), Type.String()], {
        description: 'Specify a map of arguments, such as input: { ip: "{{item}}" }.',
      }),
    ),
    forEach: Type.Optional(listOrReferenceSchema),
  }),
  { maxItems: MAX_PREFETCH_CALLS, description: 'List the calls, such as prefetch: [{ tool: lookup, input: {} }].' },
);

/** If `tools` is undefined, the tool and the arguments of each entry are not checked. */
export function compilePrefetch(
  definitions: Static<typeof prefetchSchema> | undefined,
  tools: Tool[] | undefined,
  context: CompileContext,
): PrefetchEntry[] | undefined {
  if (!definitions?.length) return undefined;
  return definitions.map(({ tool: name, input = {}, forEach }, index) => {
    const entryContext = context.getChild(index);
    const inputContext = entryContext.getChild('input');
    const entry: PrefetchEntry = {
      tool: name,
      // With `item` always in scope, its use without `forEach` is reported, and is not read as an input field.
      input: inputContext.addRootIdentifier('item').compileTemplate(input as Json),
      forEach: forEach === undefined ? undefined : entryContext.getChild('forEach').compileTemplate(forEach as Json),
    };
    checkForEach(entry, entryContext);
    const tool = tools && findPrefetchTool(name, tools, entryContext.getChild('tool'));
    // The parameters of a discovered tool are known only when a run starts.
    if (tool && !tool.discovers) checkArguments(tool, entry.input, inputContext);
    return entry;
  });
}

function checkForEach({ input, forEach }: PrefetchEntry, context: CompileContext): void {
  const rootNames = listTemplateReferences(input).flatMap(({ expression }) =>
    getRootIdentifiers(parseExpression(expression)),
  );
  const { reportDiagnostic } = context.getChild(forEach ? 'forEach' : 'input');
  if (!forEach) {
    if (rootNames.includes('item'))
      reportDiagnostic(
        '"input" reads "item", but this entry has no "forEach".',
        'Add "forEach". For a field of the run\'s input, write input.item.',
      );
  } else if ('literal' in forEach && !Array.isArray(forEach.literal))
    reportDiagnostic('"forEach" is not a list.', 'Specify a reference, such as "{{alert.entities.ip}}".');
  else if (!rootNames.includes('item') && !rootNames.includes(ROOT_SCOPE))
    reportDiagnostic(
      '"input" does not read "item", so every call of this "forEach" would be the same.',
      'Pass each element as an argument, as in input: { ip: "{{item}}" }.',
    );
}

function findPrefetchTool(name: string, tools: Tool[], { reportDiagnostic }: CompileContext): Tool | undefined {
  const tool = findToolByName(name, tools);
  if (!tool) {
    const readToolNames = listToolNames(tools.filter(({ effect, discovers }) => effect === 'read' || discovers));
    reportDiagnostic(`This agent has no tool "${name}".`, suggestName(name, readToolNames));
  } else if (tool.effect === 'write' && !tool.discovers)
    reportDiagnostic(
      `"${name}" is a write tool, and only a read tool can be prefetched.`,
      'If it changes nothing, set "effect: read" on the tool. Otherwise remove this entry.',
    );
  else if (tool.approval.when === 'always' && tool.approval.unless === undefined)
    reportDiagnostic(
      `"${name}" requires approval, and a prefetched call cannot wait for one.`,
      'Remove the tool\'s "approval", or remove this entry so that the model requests the call.',
    );
  else if (tool.ends) reportDiagnostic(`"${name}" ends the run, so it cannot be prefetched.`, 'Remove this entry.');
  else return tool;
  return undefined;
}

/** Checks the argument names, and each value that has no reference. */
function checkArguments(tool: Tool, input: Template, context: CompileContext): void {
  if ('literal' in input && !isObject(input.literal)) {
    context.reportDiagnostic('"input" is not a map of arguments.', 'Write input: { <parameter>: <value> }.');
    return;
  }
  if (!('literal' in input || 'object' in input)) return;
  const templates: [string, Template][] =
    'object' in input
      ? Object.entries(input.object)
      : Object.entries(input.literal as JsonObject).map(([name, literal]) => [name, { literal }]);
  const { required, properties, $defs } = tool.parameters;
  for (const [name, template] of templates) {
    const { reportDiagnostic } = context.getChild(name);
    if (Object.hasOwn(tool.fixed, name))
      reportDiagnostic(`"${name}" is a fixed argument of "${tool.name}".`, 'Remove it from "input".');
    else if (!isArgumentSent(tool, name))
      reportDiagnostic(`"${tool.name}" has no parameter "${name}".`, suggestName(name, listDeclaredArguments(tool)));
    else if ('literal' in template && isObject(properties)) {
      const schema = { type: 'object', properties, ...($defs && { $defs }) };
      const violations = listSchemaViolations(schema, conformValue(schema, { [name]: template.literal }));
      if (violations.length > 0)
        reportDiagnostic(
          `This argument of "${tool.name}" is invalid: ${violations.join('; ')}.`,
          'Specify a value that the tool\'s "parameters" accept.',
        );
    }
  }
  for (const name of Array.isArray(required) ? required : [])
    if (!templates.some(([providedName]) => providedName === name))
      context.reportDiagnostic(`"${tool.name}" requires the argument "${name}".`, 'Add it to "input".');
}
