import type { CompileContext } from '../../core/manifest/compile-context.ts';
import type { Tool } from '../../core/manifest/tool.ts';
import { isObject, type Json, type JsonObject } from '../../core/util/json.ts';
import { toolTypes } from '../../tools/types.ts';
import { compileTool, type ToolCompileOptions } from '../tools.ts';

/**
 * Compiles the tool of a workflow step. The definition specifies the call, not a model, so `approval` defaults to
 * `never`.
 */
export function compileStepTool(
  id: string,
  sourceDefinition: JsonObject,
  input: Json,
  options: ToolCompileOptions,
  stepContext: CompileContext,
): Tool | undefined {
  const context = stepContext.getChild('tool');
  if ('onError' in sourceDefinition)
    context
      .getChild('onError')
      .reportDiagnostic('"onError" is a key of the step, not of its tool.', 'Move it to the same level as "tool".');
  const definition: JsonObject = { approval: 'never', ...sourceDefinition };
  const type = toolTypes[String(sourceDefinition.type)];
  if (
    type &&
    'parameters' in type.schema.properties &&
    !sourceDefinition.parameters &&
    !type.hasImplicitParameters?.(sourceDefinition)
  ) {
    // A tool sends only its declared parameters, so derive them from the keys of `input`.
    if (isObject(input))
      definition.parameters = {
        type: 'object',
        properties: Object.fromEntries(Object.keys(input).map((key) => [key, {}])),
      };
    else
      stepContext
        .getChild('input')
        .reportDiagnostic(
          'The tool declares no "parameters" and "input" is not a map, so no arguments can be sent.',
          'Specify "input" as a map of arguments, or declare "parameters".',
        );
  }
  const [tool, ...otherTools] = compileTool(id, definition, options, context);
  if (otherTools.length > 0 || tool?.discovers) {
    context.reportDiagnostic(
      'A step runs one tool, but this definition expands to several.',
      'Specify a single operation, or add these tools to an agent.',
    );
  }
  if (tool?.isQueryable) {
    context
      .getChild('queryable')
      .reportDiagnostic(
        '"queryable" applies only to the tools of an agent.',
        'Remove it. A later step can query the result.',
      );
  }
  return tool;
}
