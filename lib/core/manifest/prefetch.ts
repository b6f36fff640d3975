import type { Template } from './template.ts';

/** The maximum number of entries in `prefetch`, and of prefetched calls in a run. */
export const MAX_PREFETCH_CALLS = 20;

/** A call of a read tool that is made before the first model call. */
export interface PrefetchEntry {
  tool: string;
  input: Template;
  /** Renders to a list. The tool is called once for each element, which `input` reads as `item`. */
  forEach?: Template;
}
