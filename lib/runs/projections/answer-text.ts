import { getMessageText } from '../../core/messages/messages.ts';
import { isObject, toText } from '../../core/util/json.ts';
import { findTerminalCall, type Run } from '../log/run.ts';

/** Returns the model's latest text, preferring an answer to a draft of structured output. */
export function getLatestAnswerText(run: Run): string {
  const terminalInput = findTerminalCall(run)?.input;
  if (isObject(terminalInput)) return toText(terminalInput.summary ?? '');
  if (run.closed?.text) return run.closed.text;
  const turnsWithText = run.turns
    .slice(run.userMessages.at(-1)?.precedingTurnCount)
    .filter((turn) => getMessageText(turn.message).trim());
  const answer = turnsWithText.findLast((turn) => turn.purpose !== 'format' && turn.calls.length === 0);
  const selectedTurn = answer ?? turnsWithText.at(-1);
  return selectedTurn ? getMessageText(selectedTurn.message) : '';
}
