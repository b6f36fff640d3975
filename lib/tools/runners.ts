import type { Json } from '../core/util/json.ts';
import type { ToolRunner } from './tool-runner.ts';

/** Runners are imported on demand, so that a cold start loads only the tool that is called. */
export const runners: Record<string, () => Promise<{ runner: ToolRunner }>> = {
  analyse_tool_result: () => import('./analyse-tool-result/run.ts'),
  aws: () => import('./aws/run.ts'),
  calculator: () => import('./calculator/run.ts'),
  cloudtrail: () => import('./cloudtrail/run.ts'),
  code: () => import('./code/run.ts'),
  http: () => import('./http/run.ts'),
  image: () => import('./image/run.ts'),
  input_lookup: () => import('./input-lookup/run.ts'),
  knowledge: () => import('./knowledge/run.ts'),
  lambda: () => import('./lambda/run.ts'),
  llm: () => import('./llm/run.ts'),
  mcp: () => import('./mcp/run.ts'),
  memory_tool: () => import('./memory-tool/run.ts'),
  run_code: () => import('./run-code/run.ts'),
  runs: () => import('./runs/run.ts'),
  save_summary_and_end_chat: () => import('./save-summary-and-end-chat/run.ts'),
  sql: () => import('./sql/run.ts'),
  time: () => import('./time/run.ts'),
  web_fetch: () => import('./web-fetch/run.ts'),
  web_search: () => import('./web-search/run.ts'),
};

/** Returns at most `maxChars` characters that replace `output` for the model, or undefined if it needs no summary. */
type ResultSummarizer = (output: Json, options: { id: string; maxChars: number }) => string | undefined;

/** By runner. A summarizer reads the masked output, so `redact` applies to it, and it also summarizes a test's stub. */
export const summarizers: Record<string, () => Promise<{ summarizeResult: ResultSummarizer }>> = {
  cloudtrail: () => import('./cloudtrail/summary.ts'),
};
