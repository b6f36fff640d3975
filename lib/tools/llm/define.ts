import { Type } from 'typebox';
import type { CompileContext } from '../../core/manifest/compile-context.ts';
import type { TextTemplate } from '../../core/manifest/template.ts';
import { RUN_SCOPE_NAMES } from '../../core/manifest/template.ts';
import { getRootIdentifiers, parseExpression, toValuePath } from '../../core/templates/syntax.ts';
import { isObject, type JsonSchema } from '../../core/util/json.ts';
import { suggestName } from '../../core/util/suggest.ts';
import { checkModelPrices, compileModel, modelSchema } from '../../models/define.ts';
import { compileOutput, outputSchema } from '../../models/structured-output/define.ts';
import { buildOutputInstructions } from '../../models/structured-output/instructions.ts';
import { compileParameters, parametersSchema } from '../code/shared-keys.ts';
import type { ToolType } from '../tool-type.ts';
import type { LlmConfig } from './run.ts';

const schema = Type.Object({
  model: modelSchema,
  system: Type.Optional(Type.String()),
  prompt: Type.Optional(Type.String()),
  parameters: Type.Optional(parametersSchema),
  output: Type.Optional(outputSchema),
});

const SCOPE_NAMES = [...RUN_SCOPE_NAMES, 'args'];
const DEFAULT_PARAMETERS: JsonSchema = {
  type: 'object',
  properties: { prompt: { type: 'string' } },
  required: ['prompt'],
};

export const llmType: ToolType<typeof schema> = {
  schema,
  defaultTimeoutMs: 180_000,
  compile(definition, context) {
    const model = compileModel(definition.model, context.getChild('model'));
    if (context.hasCostLimit) checkModelPrices(model, context.getChild('model'));

    const parameters = definition.parameters ? compileParameters(definition.parameters, context) : DEFAULT_PARAMETERS;
    const argNames = [...Object.keys(isObject(parameters.properties) ? parameters.properties : {}), ...context.fixed];
    const system = compilePrompt(definition.system ?? '', argNames, context.getChild('system'));
    const prompt = compilePrompt(definition.prompt ?? '', argNames, context.getChild('prompt'));
    const output = definition.output && compileOutput(definition.output, context.getChild('output'));

    // The arguments are appended to the task if no prompt references them, since they would otherwise be lost.
    const expression = argNames.join() === 'prompt' ? 'args.prompt' : 'args';
    const areArgsReferenced = [...system, ...prompt].some(isArgsReference) && prompt.length > 0;
    const appendedArguments =
      areArgsReferenced || (argNames.length === 0 && prompt.length > 0) ? [] : [{ expression, written: expression }];
    const config: LlmConfig = {
      model,
      system: joinParagraphs(system, output ? [buildOutputInstructions(output)] : []),
      task: joinParagraphs(prompt, appendedArguments),
      ...(output && 'schema' in output && { schema: output.schema }),
    };
    const description = 'Asks another model, which does not see this conversation.';
    const identity = { model: definition.model, system, prompt, schema: config.schema };
    return [
      {
        name: context.name,
        description,
        parameters,
        runner: 'llm',
        config,
        identity,
        effect: 'read',
        needs: model.needs,
      },
    ];
  },
};

function compilePrompt(text: string, argNames: string[], context: CompileContext): TextTemplate {
  const template = context.compileText(text.trim(), SCOPE_NAMES);
  for (const { expression, written: sourceText } of template.filter((part) => typeof part !== 'string')) {
    const [rootName, key] = (toValuePath(parseExpression(expression)) ?? []).map(String);
    if (key === undefined || argNames.length === 0) continue;
    if (rootName === 'args' && !argNames.includes(key)) {
      context.reportDiagnostic(`${sourceText} is not a parameter of this tool.`, suggestName(key, argNames));
    }
    if (rootName === 'input' && argNames.includes(key) && !/input|trigger/.test(sourceText)) {
      context.reportDiagnostic(
        `${sourceText} could be an argument or a field of the input.`,
        `Use args.${key} or input.${key}.`,
      );
    }
  }
  return template;
}

function isArgsReference(part: TextTemplate[number]): boolean {
  return typeof part !== 'string' && getRootIdentifiers(parseExpression(part.expression)).includes('args');
}

function joinParagraphs(firstParagraph: TextTemplate, secondParagraph: TextTemplate): TextTemplate {
  return [
    ...firstParagraph,
    ...(firstParagraph.length > 0 && secondParagraph.length > 0 ? ['\n\n'] : []),
    ...secondParagraph,
  ];
}
