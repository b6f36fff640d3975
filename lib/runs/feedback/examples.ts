// Selects and formats the feedback on earlier runs that a model sees. These functions are pure, so that a backtest can
// apply them to runs that it reads through the API.

import { normalizeAlertType } from '../../core/alerts/identifiers.ts';
import { isSameVerdict } from '../../core/alerts/verdict.ts';
import { type Alert, ENTITY_TYPES } from '../../core/manifest/trigger.ts';
import { REDACTED } from '../../core/masking/masks.ts';
import { FEEDBACK_TAG } from '../../core/templates/feedback-tag.ts';
import { INPUT_DATA_INSTRUCTION, wrapInputData } from '../../core/templates/input-data.ts';
import { stringifyJson } from '../../core/util/json.ts';
import { truncateText } from '../../core/util/text.ts';
import { type FeedbackDigest, summarizeFeedback } from '../projections/feedback.ts';
import type { RunResult } from '../projections/result.ts';

export const DEFAULT_EXAMPLE_COUNT = 5;

const MAX_ALERT_FIELD_CHARS = 200;
const MAX_SHOWN_ENTITY_COUNT = 5;
const INTRODUCTION = `Analysts gave this feedback on earlier runs of similar alerts, most relevant first. Each label is the correct verdict of that earlier alert. Judge the current alert on its own evidence too. ${INPUT_DATA_INSTRUCTION}`;

export type FeedbackCandidate = Pick<RunResult, 'runId' | 'createdAt' | 'alert' | 'verdict' | 'feedback'>;

/** The type and entities that an earlier alert shares with the current alert. */
export interface AlertSimilarity {
  createdAt: string;
  hasSameType: boolean;
  sharedEntities: string[];
}

export interface FeedbackExample extends AlertSimilarity {
  runId: string;
  alert: Alert;
  /** The model's verdict, if the label differs from it. */
  incorrectVerdict?: string;
  feedback: FeedbackDigest;
}

/**
 * Returns the `maxCount` most relevant of `candidates`, with only the feedback recorded before `olderThanMs`.
 * The caller limits `candidates` to the runs whose feedback the current run may read.
 */
export function selectFeedbackExamples(
  currentAlert: Alert,
  candidates: FeedbackCandidate[],
  { maxCount, olderThanMs = Infinity }: { maxCount: number; olderThanMs?: number },
): FeedbackExample[] {
  const currentType = findAlertType(currentAlert);
  const currentEntities = new Set(listAlertEntities(currentAlert));
  const examples = candidates.flatMap(({ runId, createdAt, alert, verdict, feedback = [] }): FeedbackExample[] => {
    const digest = summarizeFeedback(feedback.filter(({ at }) => Date.parse(at) < olderThanMs));
    if (!alert || !digest) return [];
    const hasSameType = currentType !== undefined && findAlertType(alert) === currentType;
    const sharedEntities = listAlertEntities(alert).filter((entity) => currentEntities.has(entity));
    if (!hasSameType && sharedEntities.length === 0) return [];
    const incorrectVerdict = verdict && digest.label && !isSameVerdict(verdict, digest.label) ? verdict : undefined;
    return [{ runId, createdAt, hasSameType, sharedEntities, alert, incorrectVerdict, feedback: digest }];
  });
  return examples.sort(compareRelevance).slice(0, maxCount);
}

/** Orders by a shared type together with a shared entity, then by the number of shared entities, then newest first. */
export function compareRelevance(a: AlertSimilarity, b: AlertSimilarity): number {
  const scoreTypeAndEntityMatch = ({ hasSameType, sharedEntities }: AlertSimilarity): number =>
    Number(hasSameType && sharedEntities.length > 0);
  return (
    scoreTypeAndEntityMatch(b) - scoreTypeAndEntityMatch(a) ||
    b.sharedEntities.length - a.sharedEntities.length ||
    Date.parse(b.createdAt) - Date.parse(a.createdAt)
  );
}

/** Returns the feedback element, or an empty string if there are no `examples`. */
export function formatFeedbackExamples(examples: FeedbackExample[]): string {
  if (examples.length === 0) return '';
  return `<${FEEDBACK_TAG}>\n${[INTRODUCTION, ...examples.map(formatExample)].join('\n\n')}\n</${FEEDBACK_TAG}>`;
}

/** Returns the normalized type of `alert`, unless it has none or `redact` masks it. */
export function findAlertType({ type }: Alert): string | undefined {
  return (type && !type.includes(REDACTED) && normalizeAlertType(type)) || undefined;
}

/** Lists the unmasked entities, alternating between types, so that a prefix of the list covers every type. */
export function listAlertEntities({ entities }: Alert): string[] {
  const indexedEntities = ENTITY_TYPES.flatMap((type) => [...entities[type].entries()]);
  const values = indexedEntities.sort(([a], [b]) => a - b).map(([, value]) => value);
  return [...new Set(values)].filter((value) => !value.includes(REDACTED));
}

function formatExample({ createdAt, alert, sharedEntities, incorrectVerdict, feedback }: FeedbackExample): string {
  const truncateField = (text: string | null): string | undefined =>
    text ? truncateText(text, MAX_ALERT_FIELD_CHARS) : undefined;
  const alertText = toEscapedJson({
    type: truncateField(alert.type),
    title: truncateField(alert.title),
    severity: alert.severity ?? undefined,
    resource: truncateField(alert.resource),
    sharedEntities: sharedEntities.slice(0, MAX_SHOWN_ENTITY_COUNT).map(truncateField),
    incorrectVerdict,
  });
  return `Run of ${createdAt.slice(0, 10)}: ${wrapInputData(alertText)}\nFeedback: ${toEscapedJson(feedback)}`;
}

/** Returns one line of JSON in which no value can open or close a tag. */
function toEscapedJson(value: object): string {
  return stringifyJson(value).replace(
    /[<＜﹤\u0085\u2028\u2029]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}
