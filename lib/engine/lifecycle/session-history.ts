import { createUserMessage, type Message } from '../../core/messages/messages.ts';
import type { AgentSnapshotRecord, RunInput } from '../../runs/log/records.ts';
import type { Run } from '../../runs/log/run.ts';
import type { RunStore } from '../../runs/log/store.ts';
import { listOwnMessages, listOwnResults } from '../../runs/projections/transcript.ts';
import { readEarlierRuns } from '../../runs/sessions/sessions.ts';
import { MODEL_MESSAGES } from '../model-messages.ts';
import { collectSessionWrites } from '../policy/unknown-writes.ts';
import { fitTurns, omitReasoning } from './fit-turns.ts';

/** Returns the last turns of the run's session, or of the caller's `history`, fitted to `maxTokens`. */
export async function loadSessionHistory(
  runs: RunStore,
  currentRun: Run,
  maxTokens: number,
): Promise<AgentSnapshotRecord['earlier']> {
  const { created } = currentRun;
  if (created.history?.length)
    return { messages: fitTurns(splitIntoTurns(created.history), maxTokens).flat(), stored: [], calls: 0 };
  return (await fitEarlierRuns(runs, await readEarlierRuns(runs, currentRun), maxTokens)).earlier;
}

/** Returns the history of the last `earlierRuns` that fit in `maxTokens`, and those runs. */
export async function fitEarlierRuns(
  runs: RunStore,
  earlierRuns: Run[],
  maxTokens: number,
): Promise<Pick<AgentSnapshotRecord, 'earlier'> & { retainedRuns: Run[] }> {
  const lastRun = earlierRuns.at(-1);
  if (!lastRun) return { retainedRuns: [] };

  const unknownWrites = await collectSessionWrites(runs, earlierRuns);
  const turns = fitTurns(
    earlierRuns.map((run) => listOwnMessages(run).map(omitReasoning)),
    maxTokens,
  );
  const retainedRuns = earlierRuns.slice(earlierRuns.length - turns.length);
  const earlier = {
    messages: turns.flat(),
    stored: retainedRuns.flatMap((run) => listOwnResults(run).filter(({ result }) => result.whole ?? result.files)),
    calls: (lastRun.agentSnapshot?.earlier?.calls ?? 0) + lastRun.calls.size,
    ...(unknownWrites.length > 0 && { unknownWrites }),
  };
  return { earlier, retainedRuns };
}

/** Each turn starts with a user's message. */
function splitIntoTurns(history: NonNullable<RunInput['history']>): Message[][] {
  // Most models require a user message first, and a chat widget often starts with an assistant's greeting.
  const turns: Message[][] = history[0]?.role === 'user' ? [] : [[createUserMessage(MODEL_MESSAGES.conversationStart)]];
  for (const { role, text } of history) {
    if (role === 'user') turns.push([createUserMessage(text)]);
    else turns.at(-1)?.push({ role, model: '', parts: [{ type: 'text', text }] });
  }
  return turns;
}
