// Untrusted text goes only into `plain_text` objects and `rich_text` text elements, which Slack does not parse.

import type { Button, KnownBlock, RichTextBlock, RichTextElement } from '@slack/web-api';
import type { Approval } from '../../../../core/approvals/approval.ts';
import { describeApproval, type LabelledText } from '../../../../core/approvals/describe.ts';
import { stringifyJson } from '../../../../core/util/json.ts';
import { truncateText } from '../../../../core/util/text.ts';
import { toEpochSeconds } from '../../../../core/util/time.ts';
import type { Run } from '../../../../runs/log/run.ts';
import { findRunUrl } from '../../../../runs/run-url.ts';
import { buildRunCommand } from '../commands.ts';
import { defangText } from '../defang.ts';
import { type ButtonAction, buildButtonValue } from './buttons.ts';

/** Slack returns `msg_blocks_too_long` at about 13,000 characters. It does not document the exact limit. */
const MAX_BLOCKS_CHARS = 12_000;
/** The part of `MAX_BLOCKS_CHARS` for the buttons, and for the labels and the JSON around the payloads. */
const RESERVED_CHARS = 2000;
const MAX_HEADER_CHARS = 150;
const MAX_FACT_CHARS = 250;
const MAX_SENTENCE_CHARS = 600;
const MAX_PARAGRAPH_CHARS = 2000;

export interface SlackMessageContent {
  /** Slack displays it in notifications. */
  text: string;
  blocks: KnownBlock[];
}

/** A message has an Approve button only if it displays the full request. */
export function buildSlackMessage(run: Run, approval: Approval, targetId: string): SlackMessageContent {
  const { title, message, warning, facts, modelReason, payloads, decision, outcome } = describeApproval(approval);
  const summaryBlocks: KnownBlock[] = [
    { type: 'header', text: { type: 'plain_text', text: truncateText(title, MAX_HEADER_CHARS), emoji: false } },
    ...createParagraphs(
      [decision && createText(decision, MAX_SENTENCE_CHARS, true)],
      [outcome && createText(`${outcome.isFailure ? '⚠️ ' : ''}${outcome.text}`, MAX_SENTENCE_CHARS, outcome.isFailure)],
      [warning && createText(`⚠️ ${warning}`, MAX_SENTENCE_CHARS, true)],
      [message && createText(message, MAX_PARAGRAPH_CHARS)],
      facts.flatMap(({ label, value }, index) => [
        createLabel(`${index > 0 ? '\n' : ''}${label}: `),
        createText(value, MAX_FACT_CHARS),
      ]),
    ),
    ...(modelReason ? [createLabelledBlock('rich_text_quote', modelReason, MAX_PARAGRAPH_CHARS)] : []),
  ];
  const runUrl = findRunUrl(run.created);
  const isPending = approval.status === 'pending';
  const footerBlocks = createParagraphs([
    ...(isPending ? createExpiryElements(approval) : []),
    runUrl ? { type: 'link', url: runUrl, text: 'Open the run' } : createText(`Run ${run.id}`),
  ]);

  const availableChars = MAX_BLOCKS_CHARS - RESERVED_CHARS - stringifyJson([summaryBlocks, footerBlocks]).length;
  const isComplete = stringifyJson(payloads.map(({ value }) => value)).length <= availableChars;
  const maxPayloadChars = isComplete ? availableChars : Math.floor(availableChars / payloads.length);
  const truncationNote = `The request is too long for Slack, so it cannot be approved here. Review it in the console, or with: ${buildRunCommand('show', run)}`;
  const createButton = (action: ButtonAction, label: string, style: Button['style']): Button => ({
    type: 'button',
    action_id: action,
    text: { type: 'plain_text', text: label },
    style,
    value: buildButtonValue(run, action, { targetId, approvalId: approval.id }),
  });
  const buttons = [
    ...(isComplete ? [createButton('approve', 'Approve', 'primary')] : []),
    createButton('deny', 'Deny', 'danger'),
  ];
  return {
    text: defangText(truncateText(decision ? `${title}. ${decision}` : title, MAX_SENTENCE_CHARS)),
    blocks: [
      ...summaryBlocks,
      ...payloads.map((payload) => createLabelledBlock('rich_text_preformatted', payload, maxPayloadChars)),
      ...createParagraphs([isPending && !isComplete && createLabel(truncationNote)]),
      ...footerBlocks,
      ...(isPending ? [{ type: 'actions' as const, elements: buttons }] : []),
    ],
  };
}

/** Returns a message that displays only `text`. */
export function buildTextMessage(text: string): SlackMessageContent {
  return { text: defangText(text), blocks: createParagraphs([createText(text)]) };
}

/** Creates a block for each of `paragraphs` that has an element. */
function createParagraphs(...paragraphs: (RichTextElement | '' | false | undefined)[][]): RichTextBlock[] {
  return paragraphs
    .map((paragraph) => paragraph.filter((element) => typeof element === 'object'))
    .filter((elements) => elements.length > 0)
    .map((elements) => ({ type: 'rich_text', elements: [{ type: 'rich_text_section', elements }] }));
}

function createLabelledBlock(
  type: 'rich_text_quote' | 'rich_text_preformatted',
  { label, value }: LabelledText,
  maxChars: number,
): RichTextBlock {
  return {
    type: 'rich_text',
    elements: [
      { type: 'rich_text_section', elements: [createLabel(label)] },
      { type, elements: [createText(value, maxChars)] },
    ],
  };
}

/** Slack formats a `date` element in the reader's time zone. */
function createExpiryElements({ expiresAt }: Approval): RichTextElement[] {
  const timestamp = toEpochSeconds(Date.parse(expiresAt));
  return [
    createText('Expires '),
    { type: 'date', timestamp, format: '{date_short_pretty} at {time}', fallback: expiresAt },
    createText(' · '),
  ];
}

function createLabel(text: string): RichTextElement {
  return createText(text, Infinity, true);
}

type TextElement = Extract<RichTextElement, { type: 'text' }>;

/** `maxChars` limits the text as serialized in JSON, which is how it counts toward `MAX_BLOCKS_CHARS`. */
function createText(fullText: string, maxChars = Infinity, isBold = false): TextElement {
  let text = truncateText(fullText, maxChars);
  for (let size = measureText(text); size > maxChars; size = measureText(text))
    text = truncateText(text, Math.floor((text.length * maxChars) / size));
  return { type: 'text', text, ...(isBold && { style: { bold: true } }) };
}

function measureText(text: string): number {
  return stringifyJson(text).length - '""'.length;
}
