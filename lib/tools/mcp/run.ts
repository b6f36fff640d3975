import { stringifyJson, toText } from '../../core/util/json.ts';
import { ToolError, type ToolRunner } from '../tool-runner.ts';
import { completeCall } from './call.ts';
import type { McpConfig } from './config.ts';
import { discoverTools } from './discover.ts';
import { buildOutput } from './result.ts';
import { openSession } from './session.ts';
import type { SkillsConfig } from './skills/catalog.ts';
import { describeViolations } from './structured-content.ts';

export const runner: ToolRunner<McpConfig | SkillsConfig> = {
  async discoverTools(config, context) {
    if ('isSkillReader' in config) return (await import('./skills/catalog.ts')).discoverSkills(config, context);
    return discoverTools(config, context);
  },

  async run(config, args, context) {
    if ('isSkillReader' in config) return (await import('./skills/read.ts')).readSkill(config, args, context);
    const { tool, fixed: fixedNames, outputSchema } = config;
    if (!tool) throw new ToolError(`"${config.name}" is an MCP server. Call one of its tools.`);
    const parameters = tool.inputSchema.properties ?? {};
    const applicableArgs = Object.entries(args).filter(
      ([name]) => !fixedNames.includes(name) || Object.hasOwn(parameters, name),
    );
    await using session = await openSession(config, context);
    const { result, cancelledPrompts } = await completeCall(
      session,
      tool,
      Object.fromEntries(applicableArgs),
      context.signal,
    );

    const isError = Boolean(result.isError) && !/^(false|0)$/i.test(toText(result.isError ?? null));
    if (isError || cancelledPrompts.length > 0) {
      // This is not a ToolError: servers report every exception of a tool in this way, including one after its write.
      const output = await buildOutput(result, { saveFile: context.saveFile }).catch(String);
      if (cancelledPrompts.length > 0) throw new Error(describeCancellation(cancelledPrompts, toText(output)));
      throw new Error(toText(output ?? '') || 'The tool reported an error, with no message.');
    }
    context.write?.confirm();
    const { structuredContent = null } = result;
    const warning =
      outputSchema && structuredContent !== null && (await describeViolations(structuredContent, outputSchema));
    if (warning) context.recordResponseMetadata({ warning });
    return buildOutput(result, context);
  },
};

/** A server reports a cancelled call as an ordinary result, so only its text indicates whether the call had side effects. */
function describeCancellation(prompts: string[], resultText: string): string {
  const quotedPrompts = prompts.map((prompt) => stringifyJson(prompt)).join(', ');
  return `The MCP server asked the user ${quotedPrompts}. Elicitation is not supported, so that was cancelled. The server responded: ${resultText}`;
}
