import { randomUUID } from 'node:crypto';
import type { Result, RunEvent } from '../../client/index.ts';
import type { AgentManifest } from '../../core/manifest/agent.ts';
import { getChildValue } from '../../core/util/child-value.ts';
import { isObject, type Json } from '../../core/util/json.ts';
import { escapeControlCharacters } from '../../core/util/visible-json.ts';
import type { RunInput } from '../../runs/log/records.ts';
import type { Environment } from '../../runtime/local/secrets.ts';
import { EXIT_CODES, getExitCode, UsageError } from '../exit.ts';
import { followRunInteractively, readMessage } from '../follow-run.ts';
import { printCallResult, printOutcome } from '../output/report.ts';
import { printStderr } from '../output/terminal.ts';
import {
  createRunStarter,
  printStartWarnings,
  readDataArgument,
  type StartOptions,
  uploadAttachments,
} from '../run-starter.ts';
import { withTarget } from '../target.ts';

/**
 * Chats with an agent. An interactive agent uses one run. Any other agent starts one run per message, and gets the
 * previous messages from its session or from `history`.
 */
export async function startChat(env: Environment, file: string, options: StartOptions): Promise<number> {
  const baseInput = await readDataArgument(options.input);
  return withTarget(env, { ...options, definitionPath: file }, async (target) => {
    const starter = await createRunStarter(target, file, options);
    const { manifest } = starter;
    if (manifest?.kind !== 'agent')
      throw new UsageError("Chat requires an agent file. Use `stepagent run` to answer a workflow's questions.");
    const messagePath = findMessagePath(manifest, baseInput);
    if (!messagePath && !manifest.interactive) {
      throw new UsageError(
        `The task of ${manifest.name} references no input field for the message. Use {{input.message}} in it, or add "interactive: true".`,
      );
    }
    printStderr(['bold', manifest.name], ` on ${manifest.model.id}`, ['dim', '  Ctrl-D to exit']);
    printStartWarnings(env, starter, options);

    const sessionId = manifest.session && (options.session ?? randomUUID());
    const history: NonNullable<RunInput['history']> = [];
    let attachments = await uploadAttachments(target, options.attach);
    let lastResult: Result | undefined;
    do {
      const text = messagePath ? await readMessage() : '';
      if (text === undefined) break;
      const input = messagePath ? copyWithValueAtPath(baseInput, messagePath, text) : baseInput;
      const conversationState = sessionId ? { sessionId } : { history: history.length > 0 ? history : undefined };
      const runId = await starter.startRun({ input, attachments, stream: true, ...conversationState });
      lastResult = await followRunInteractively(target, runId, { onChatEvent: printChatEvent });
      history.push({ role: 'user', text }, { role: 'assistant', text: lastResult.text || '(no answer)' });
      attachments = undefined;
      if (manifest.interactive || lastResult.status !== 'succeeded') await printOutcome(lastResult, target);
    } while (!manifest.interactive && !['waiting', 'cancelled'].includes(lastResult.status));
    return lastResult ? getExitCode(lastResult) : EXIT_CODES.ok;
  });
}

/** Returns the input path that `task` references and that is unset in `baseInput`. Throws if there are several. */
function findMessagePath({ name, task }: AgentManifest, baseInput: Json | undefined): string[] | undefined {
  const referencedPaths = task.flatMap((part) =>
    typeof part === 'string' ? [] : (/\binput((?:\.\w+)*)/.exec(part.expression)?.[1] ?? []),
  );
  const isMissing = (path: string[]): boolean =>
    path.reduce<Json | undefined>((value, key) => getChildValue(value ?? null, key), baseInput) === undefined;
  const [path, ...otherPaths] = [...new Set(referencedPaths)]
    .map((dottedPath) => dottedPath.split('.').slice(1))
    .filter(isMissing);
  if (!path || otherPaths.length === 0) return path;
  const missingFieldList = [path, ...otherPaths].map((keys) => ['input', ...keys].join('.')).join(', ');
  throw new UsageError(
    `The task of ${name} references the unset fields ${missingFieldList}. Set all except the message field with --input.`,
  );
}

function copyWithValueAtPath(baseInput: Json | undefined, [key, ...remainingKeys]: string[], text: string): Json {
  if (key === undefined) return text;
  const object = isObject(baseInput) ? baseInput : {};
  return { ...object, [key]: copyWithValueAtPath(object[key], remainingKeys, text) };
}

function printChatEvent({ event, data }: RunEvent): void {
  if (event === 'text') process.stdout.write(escapeControlCharacters(data.text));
  if (event === 'reset') printStderr(['dim', '\n(restarting the reply)']);
  if (event === 'step' && data.text && data.model && data.purpose !== 'format') process.stdout.write('\n');
  if (event === 'step') for (const call of data.toolCalls) if (call.startedAt) printCallResult(printStderr, call);
  if (event === 'tool') printCallResult(printStderr, data);
}
