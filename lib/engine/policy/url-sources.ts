import { unescape as percentDecode } from 'node:querystring';
import type { ManifestBase } from '../../core/manifest/agent.ts';
import type { Tool } from '../../core/manifest/tool.ts';
import type { Json } from '../../core/util/json.ts';
import type { Run, RunCall } from '../../runs/log/run.ts';
import type { RunStore } from '../../runs/log/store.ts';
import type { SqlConfig } from '../../tools/sql/run.ts';
import { findSourceTool } from './deployed-tools.ts';

/** The runners whose results come from external systems. The others can return any text that a model chooses. */
const EXTERNAL_RUNNERS = [
  'http',
  'mcp',
  'code',
  'lambda',
  'aws',
  'cloudtrail',
  'sql',
  'knowledge',
  'web_fetch',
  'web_search',
];
/** Matches the text between a URL and the next whitespace: punctuation, or a delimiter followed by anything. */
const URL_TERMINATOR_PATTERN = /[.,;:!?*_]*(?:$|[\s"'`<>()[\]{}|\\]|[^\p{ASCII}\p{L}\p{N}])|[,;]https?:\/\//uy;

/**
 * Whether `url` reached `run` from an external source. In a workflow, one model's answer becomes a later step's input,
 * so a URL in such an answer counts only if the workflow, or the first model that output it, received it externally.
 */
export async function hasUrlSource(runs: RunStore, run: Run, { tools }: ManifestBase, url: string): Promise<boolean> {
  const { parent, kind } = run.created;
  const workflow = parent ? await runs.find(parent.runId) : kind === 'workflow' && run;
  const answer = workflow && (await findFirstModelAnswer(runs, workflow, url));
  if (!answer) return isInRunData(runs, run, url, tools);
  if (await isInRunData(runs, workflow, url, parent ? [] : tools)) return true;
  const authorRun = answer.child && (await runs.find(answer.child.runId));
  return authorRun !== undefined && isInRunData(runs, authorRun, url, []);
}

export function isExternalTool({ runner, config }: Tool): boolean {
  return EXTERNAL_RUNNERS.includes(runner) && (runner !== 'sql' || (config as SqlConfig).query !== undefined);
}

/** Finds the first agent step, or tool step that called a model, whose result contains `url`. */
async function findFirstModelAnswer(runs: RunStore, workflow: Run, url: string): Promise<RunCall | undefined> {
  for (const call of workflow.calls.values()) {
    const { child, result } = call;
    const isAnswer = result && (child || (result.usage && !result.isExternal));
    if (isAnswer && hasMatchingString(await runs.readFullOutput(result), (text) => containsUrl(text, url))) return call;
  }
  return undefined;
}

/**
 * Whether `url` occurs verbatim in the run's task or input, or in a result that the model did not generate. `tools` is
 * empty for another agent's run, because a function is deployed with only its own definition.
 */
async function isInRunData(runs: RunStore, run: Run, url: string, tools: Tool[]): Promise<boolean> {
  const { created, agentSnapshot, userMessages } = run;
  const attachments = [agentSnapshot, ...userMessages].flatMap((message) => message?.attached ?? []);
  const providedValues = [
    agentSnapshot?.task,
    created.input,
    created.history?.filter(({ role }) => role === 'user'),
    userMessages.map(({ text }) => text),
    attachments.map(({ parts }) => parts),
  ];
  if (hasMatchingString(providedValues, (text) => containsUrl(text, url))) return true;

  const results = attachments.flatMap(({ stored: storedResults }) => storedResults.map(({ result }) => result));
  const address = percentDecode(url.replace(/^https?:\/\//i, ''));
  for (const call of run.calls.values()) {
    const tool = findSourceTool(run, tools, call);
    // Results from this call onward may echo the model's input. A URL argument is exempt: it has passed this check.
    if (!tool?.urlArgument && hasMatchingString(call.input, (text) => containsUrl(percentDecode(text), address))) break;
    // Release 0.1.0 did not store `isExternal`.
    const isExternal = call.result?.isExternal ?? (tool && isExternalTool(tool));
    if (call.result?.status === 'ok' && isExternal) results.push(call.result);
  }
  for (const result of results.toReversed())
    if (
      hasMatchingString([await runs.readFullOutput(result), result.responseMetadata, result.appendix], (text) =>
        containsUrl(text, url),
      )
    )
      return true;
  return false;
}

/** A prefix of a longer URL does not match, because the host may differ. The slash after a bare host is optional. */
function containsUrl(text: string, url: string): boolean {
  const origin = url.match(/^(https?:\/\/[^/?#]+)\/?$/i)?.[1];
  return (origin ? [origin, `${origin}/`] : [url]).some((variant) => {
    for (let index = text.indexOf(variant); variant && index >= 0; index = text.indexOf(variant, index + 1)) {
      URL_TERMINATOR_PATTERN.lastIndex = index + variant.length;
      if (URL_TERMINATOR_PATTERN.test(text)) return true;
    }
    return false;
  });
}

function hasMatchingString(value: unknown, predicate: (text: string) => boolean): boolean {
  if (typeof value === 'string') return predicate(value);
  if (typeof value !== 'object' || value === null) return false;
  return Object.entries(value as Record<string, Json>).some(
    ([key, item]) => predicate(key) || hasMatchingString(item, predicate),
  );
}
