import pMap, { pMapSkip } from 'p-map';
import { type JsonObject, toText } from '../../core/util/json.ts';
import { extractExcerpt, truncateText } from '../../core/util/text.ts';
import { CORRECTED_ANSWER } from '../../runs/feedback/run-review.ts';
import { toLiteralPattern } from '../results/pattern.ts';
import { type CallContext, type EarlierRun, ToolError, type ToolRunner } from '../tool-runner.ts';

export interface RunsConfig {
  /** The maximum number of earlier runs that a search reads. */
  maxRuns: number;
}

const READ_CONCURRENCY = 8;
const MAX_KEYWORDS = 20;
const MAX_MATCH_COUNT = 5;
const MAX_INPUT_CHARS = 200;
const MAX_ANSWER_CHARS = 600;

export const runner: ToolRunner<RunsConfig> = {
  async run({ maxRuns }, args, context) {
    const keywords = parseKeywords(String(args.keywords));
    const runs: EarlierRun[] = [];
    let hasOlderRuns = false;
    for await (const run of context.listEarlierRuns()) {
      if (run === 'truncated' || runs.length === maxRuns) {
        hasOlderRuns = true;
        break;
      }
      runs.push(run);
    }

    const matches = await pMap(runs, async (run) => (await matchRun(run, keywords)) ?? pMapSkip, {
      concurrency: READ_CONCURRENCY,
      signal: context.signal,
    });
    return {
      searched: runs.length,
      since: runs.at(-1)?.createdAt ?? null,
      ...(hasOlderRuns && { note: 'Older runs were not searched.' }),
      total: matches.length,
      matches: await Promise.all(matches.slice(0, MAX_MATCH_COUNT).map((match) => addRunReview(match, context))),
    };
  },
};

/** Parses words and "quoted phrases". A number must match entirely, so that 10.0.0.1 does not match 10.0.0.15. */
function parseKeywords(text: string): RegExp[] {
  const words = [...text.matchAll(/"([^"]+)"|[^\s,"]+/g)].map(([word, phrase]) => phrase ?? word);
  if (words.length > MAX_KEYWORDS) throw new ToolError(`Specify at most ${MAX_KEYWORDS} keywords.`);
  return words.map((word) => {
    const [lookbehind, lookahead] = [/^\d/.test(word) ? '(?<!\\d)' : '', /\d$/.test(word) ? '(?!\\d)' : ''];
    return new RegExp(lookbehind + toLiteralPattern(word) + lookahead, 'i');
  });
}

async function matchRun(run: EarlierRun, keywords: RegExp[]): Promise<JsonObject | undefined> {
  const { input, text, output } = await run.readContent();
  const inputText = toText(input ?? '');
  const answer = output === null ? text : toText(output);
  if (!keywords.every((keyword) => [inputText, answer, text].some((part) => keyword.test(part)))) return undefined;

  const matchOffset = keywords.map((keyword) => inputText.search(keyword)).find((index) => index >= 0) ?? 0;
  const { runId, createdAt, status } = run;
  return {
    runId,
    createdAt,
    status,
    input: inputText.length <= MAX_INPUT_CHARS ? input : extractExcerpt(inputText, matchOffset, MAX_INPUT_CHARS),
    answer: answer.length <= MAX_ANSWER_CHARS ? (output ?? text) : truncateText(answer, MAX_ANSWER_CHARS),
  };
}

async function addRunReview(match: JsonObject, context: CallContext): Promise<JsonObject> {
  const { isCorrected, analystFeedback } = await context.readRunReview(String(match.runId));
  return { ...match, ...(isCorrected && { answer: CORRECTED_ANSWER }), ...(analystFeedback && { analystFeedback }) };
}
