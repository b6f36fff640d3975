import type { ModelConfig } from '../../core/manifest/model.ts';
import type { TextTemplate } from '../../core/manifest/template.ts';
import {
  type AssistantMessage,
  createUserMessage,
  getMessageText,
  type Message,
  type StopReason,
} from '../../core/messages/messages.ts';
import { renderPrompt } from '../../core/templates/prompt.ts';
import { computeHash } from '../../core/util/hash.ts';
import type { JsonSchema } from '../../core/util/json.ts';
import type { ModelReply } from '../../models/model.ts';
import { canRaiseOutputLimit } from '../../models/output-limit.ts';
import { describeRefusal } from '../../models/refusal.ts';
import { buildRepairPrompt } from '../../models/structured-output/instructions.ts';
import { ToolError, type ToolRunner } from '../tool-runner.ts';
import { toToolError } from './model-failure.ts';

export interface LlmConfig {
  model: ModelConfig;
  system: TextTemplate;
  task: TextTemplate;
  schema?: JsonSchema;
}

const STOP_REASON_ERRORS: Partial<Record<StopReason, string>> = {
  truncated: 'reached its output limit. Ask for a shorter answer',
  malformed: 'returned a malformed answer',
  context_full: 'exceeded its context window. Shorten the input',
};

export const runner: ToolRunner<LlmConfig> = {
  async run(config, args, context) {
    const { model, schema } = config;
    const { system, task } = renderPrompt(config, { ...context.scope, args });
    if (!task.trim()) throw new ToolError('The prompt is blank.');

    const requestMessage = async (...messages: Message[]): Promise<AssistantMessage> => {
      const request = { system, messages, tools: [], answer: schema && { schema }, cacheKey: computeHash(system) };
      const generateReply = (raiseOutputLimit: boolean): Promise<ModelReply> =>
        context.getModel(model).generate({ ...request, raiseOutputLimit }, { signal: context.signal });
      let reply = await generateReply(false);
      if (canRaiseOutputLimit(reply, model)) reply = await generateReply(true);
      const { message, stop: stopReason } = reply;
      if (stopReason === 'refused') throw new ToolError(describeRefusal(reply));
      if (STOP_REASON_ERRORS[stopReason]) throw new ToolError(`${model.id} ${STOP_REASON_ERRORS[stopReason]}.`);
      if (!getMessageText(message).trim()) throw new ToolError(`${model.id} returned no answer.`);
      return message;
    };

    const firstMessage = await requestMessage(createUserMessage(task)).catch((error: Error) =>
      Promise.reject(toToolError(error)),
    );
    if (!schema) return getMessageText(firstMessage);
    const { parseAnswer } = await import('../../models/structured-output/answer.ts');
    const answer = parseAnswer(getMessageText(firstMessage), schema);
    if ('output' in answer) return answer.output;

    // Throttling is not retryable here, since a retry would be billed for the first reply again.
    const secondMessage = await requestMessage(
      createUserMessage(task),
      firstMessage,
      createUserMessage(buildRepairPrompt(answer.errors)),
    ).catch((error: Error) => Promise.reject(new ToolError(error.message)));
    const repairedAnswer = parseAnswer(getMessageText(secondMessage), schema);
    if ('output' in repairedAnswer) return repairedAnswer.output;
    throw new ToolError(`${model.id} returned no valid answer in two attempts: ${repairedAnswer.errors.join('; ')}`);
  },
};
