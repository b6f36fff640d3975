import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Script, ScriptedModel } from '../../testing/index.ts';
import type { ReplySelector } from '../../testing/replies.ts';

/**
 * The scripted models of `--script`, one for each agent of each origin. A reload replaces a model's replies and keeps
 * its server, which a run may be calling.
 */
export class ScriptServers {
  readonly #models = new Map<string, Promise<ScriptedModel>>();
  readonly #replySelectors = new Map<string, ReplySelector>();

  /** Reads the agent's script from `scriptPath`, and returns the model that serves it. The caller closes the model. */
  async serveScript(originKey: string, agentName: string, scriptPath: string): Promise<ScriptedModel> {
    const { startScriptedModel } = await import('../../testing/index.ts');
    const key = `${originKey} ${agentName}`;
    this.#replySelectors.set(key, await loadReplySelector(agentName, scriptPath));
    const selectReply: ReplySelector = (...args) => (this.#replySelectors.get(key) as ReplySelector)(...args);
    // The server also passes the template scope to a function, though the public `Script` type omits that parameter.
    return this.#models.getOrInsertComputed(key, () => startScriptedModel(selectReply as Script, { record: false }));
  }
}

/**
 * `scriptPath` is one file for all agents, or a directory with a `<name>.script.yaml` for each. A missing script fails
 * only when the model is called.
 */
async function loadReplySelector(agentName: string, scriptPath: string): Promise<ReplySelector> {
  const [{ loadScript }, { compileReplies }] = await Promise.all([
    import('../../testing/index.ts'),
    import('../../testing/replies.ts'),
  ]);
  const isDirectory = statSync(scriptPath, { throwIfNoEntry: false })?.isDirectory();
  const file = isDirectory
    ? ['yaml', 'yml', 'json'].map((extension) => join(scriptPath, `${agentName}.script.${extension}`)).find(existsSync)
    : scriptPath;
  // `loadScript` throws for any diagnostic, so `compileReplies` reports none.
  if (file) return compileReplies(loadScript(file), () => {});
  return () => {
    throw new Error(`There is no ${agentName}.script.yaml in ${scriptPath}. Create it, or omit --script.`);
  };
}
