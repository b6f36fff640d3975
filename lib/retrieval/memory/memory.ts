import type { JsonObject } from '../../core/util/json.ts';
import { CORRECTED_ANSWER, type RunReview } from '../../runs/feedback/run-review.ts';

export const MEMORY_TOOL_NAME = 'memory_tool';

/** The model saves a `note`. A `run` summary is saved when a run ends. */
export const MEMORY_KINDS = ['note', 'run'] as const;

export interface Memory {
  id: string;
  kind: (typeof MEMORY_KINDS)[number];
  /** The unique id (`getUniqueId`) of the run that this memory summarizes, or that saved it. */
  runId: string;
  /** `createdAt` and `keptUntil` are in epoch milliseconds. */
  createdAt: number;
  keptUntil: number;
  /** The fields that a search returns. Their values are the indexed text. */
  content: Record<string, string>;
  /** Whether a label corrected the run's answer. Only a search sets it. */
  isCorrected?: boolean;
}

export function buildMemorySearchText({ content }: Memory): string {
  return Object.values(content).join('\n');
}

/** `review` is the feedback on the memory's run. A note may repeat that run's verdict, so it has the feedback too. */
export function toMemoryOutput(
  memory: Memory,
  { analystFeedback, isCorrected = memory.isCorrected }: RunReview,
): JsonObject {
  const { id, kind, createdAt, content } = memory;
  return {
    id,
    kind,
    at: `${new Date(createdAt).toISOString().slice(0, 16)}Z`,
    ...content,
    ...(isCorrected && content.answer && { answer: CORRECTED_ANSWER }),
    ...(analystFeedback && { analystFeedback }),
  };
}
