import type { TextTemplate } from '../../core/manifest/template.ts';
import { MissingValueError, resolveReference } from '../../core/templates/render.ts';
import { isObject, type Json, toText } from '../../core/util/json.ts';
import { truncateText } from '../../core/util/text.ts';
import { getAgentSnapshot, type Run, type RunCall, toTemplateScope } from '../../runs/log/run.ts';
import { getLatestAnswerText } from '../../runs/projections/answer-text.ts';
import { MEMORY_TOOL_NAME, type Memory } from './memory.ts';

const MAX_REQUEST_CHARS = 1000;
const MAX_ANSWER_CHARS = 600;
const MAX_ACTIONS_CHARS = 500;
const MAX_ARGUMENT_CHARS = 120;

/** Summarizes the request, answer and tool calls of an ended run. Tool results are omitted. */
export function summarizeRun(run: Run, task: TextTemplate): Memory['content'] {
  const calls = [...run.calls.values()];
  const isMemoryCall = ({ tool }: RunCall): boolean => tool === MEMORY_TOOL_NAME;
  // A request to delete a memory usually repeats its content, and so does the answer.
  const hasMemoryDeletion = calls.some(
    (call) => isMemoryCall(call) && isObject(call.input) && call.input.action === 'forget',
  );
  const actions = calls.filter((call) => !isMemoryCall(call) && !call.refusal);
  const parts = {
    request: hasMemoryDeletion ? '' : summarizeRequest(run, task),
    answer: hasMemoryDeletion ? '' : condenseValue(run.closed?.output ?? getLatestAnswerText(run), MAX_ANSWER_CHARS),
    actions: truncateText(sortWritesFirst(actions, run).map(summarizeCall).join('; '), MAX_ACTIONS_CHARS),
    ended: run.status === 'succeeded' ? '' : run.status,
  };
  return Object.fromEntries(Object.entries(parts).filter(([, text]) => text));
}

/** Most of a long task is constant template text, so only the values of its references are retained. */
function summarizeRequest(run: Run, task: TextTemplate): string {
  const userTexts = run.userMessages.map(({ text }) => text);
  const fullText = [getAgentSnapshot(run).task, ...userTexts].join('\n');
  if (fullText.length <= MAX_REQUEST_CHARS) return fullText;
  const values = task.flatMap((part) => {
    try {
      return typeof part === 'string' ? [] : [resolveReference(part, toTemplateScope(run.created))];
    } catch (error) {
      // The `task` template has changed since the run started.
      if (error instanceof MissingValueError) return [];
      throw error;
    }
  });
  return condenseValue(
    [...(values.length > 0 ? values : [getAgentSnapshot(run).task]), ...userTexts],
    MAX_REQUEST_CHARS,
  );
}

function sortWritesFirst(calls: RunCall[], run: Run): RunCall[] {
  const writeTools = new Set(
    getAgentSnapshot(run).tools.flatMap(({ name, effect }) => (effect === 'write' ? [name] : [])),
  );
  return calls.toSorted((a, b) => Number(writeTools.has(b.tool)) - Number(writeTools.has(a.tool)));
}

function summarizeCall({ tool, input, result, decided: approvalDecision }: RunCall): string {
  const comment = approvalDecision?.comment ? ` (${truncateText(approvalDecision.comment, MAX_ARGUMENT_CHARS)})` : '';
  return `${tool} ${condenseValue(input, MAX_ARGUMENT_CHARS)}: ${result?.status ?? 'no result'}${comment}`;
}

/** Shortens `value` to `maxChars` by removing its keys and duplicates, and then truncating its longest values. */
function condenseValue(value: Json, maxChars: number): string {
  const fullText = toText(value);
  if (fullText.length <= maxChars) return fullText;
  const values = [...new Set(listLeafTexts(value))].slice(0, maxChars);
  const joinValues = (maxValueChars: number): string =>
    values.map((text) => truncateText(text, maxValueChars)).join(' | ');
  let maxValueChars = maxChars;
  // Stop at about 64 characters, because a truncated id or address cannot be matched.
  while (maxValueChars > 64 && joinValues(maxValueChars).length > maxChars)
    maxValueChars = Math.floor(maxValueChars * 0.8);
  return truncateText(joinValues(maxValueChars), maxChars);
}

function listLeafTexts(value: Json): string[] {
  if (value === null || value === '' || typeof value === 'boolean') return [];
  return typeof value === 'object' ? Object.values(value).flatMap(listLeafTexts) : [String(value)];
}
