import type { ExpectationFailure } from './expect.ts';
import { describeAccuracyFailure, type ModelScore } from './score.ts';
import type { CaseReport } from './trials.ts';

/** XML 1.0 forbids these characters, even as character references. */
const INVALID_XML_CHARACTER_PATTERN = /[^\t\n\r\x20-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/gu;

type JunitEntry = Pick<CaseReport, 'name' | 'failures' | 'notes' | 'durationMs'>;

export function formatFailureLines({ message, expected, actual }: ExpectationFailure): string[] {
  return expected === undefined ? [message] : [message, `  expected: ${expected}`, `  actual:   ${actual}`];
}

/** Formats one test suite per file and model. A `minAccuracy` check adds one test case. */
export function toJunitXml(scores: ModelScore[], reports: CaseReport[]): string {
  const suites = scores.map((score) => {
    const entries: JunitEntry[] = reports.filter(({ file, model }) => file === score.file && model === score.model);
    if (score.labelled?.minAccuracy !== undefined) {
      const message = describeAccuracyFailure(score);
      entries.push({ name: 'accuracy', failures: message ? [{ message }] : [], notes: [], durationMs: 0 });
    }
    return { name: `${score.file} (${score.model})`, entries };
  });
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites name="stepagent" ${formatTotals(suites.flatMap(({ entries }) => entries))}>`,
    ...suites.flatMap(({ name, entries }) => [
      `  <testsuite name="${escapeXml(name)}" ${formatTotals(entries)}>`,
      ...entries.map((entry) => `    ${formatTestCase(name, entry)}`),
      '  </testsuite>',
    ]),
    '</testsuites>\n',
  ].join('\n');
}

function formatTotals(entries: JunitEntry[]): string {
  const failedCount = entries.filter(({ failures }) => failures.length > 0).length;
  const totalMs = entries.reduce((sum, { durationMs }) => sum + durationMs, 0);
  return `tests="${entries.length}" failures="${failedCount}" errors="0" time="${totalMs / 1000}"`;
}

function formatTestCase(suite: string, { name, failures, notes, durationMs }: JunitEntry): string {
  const [firstFailure] = failures;
  const summary = firstFailure && formatFailureLines(firstFailure).join(' ').replace(/ +/g, ' ');
  const details = escapeXml(failures.flatMap(formatFailureLines).join('\n'));
  const failure = summary ? `<failure message="${escapeXml(summary)}">${details}</failure>` : '';
  const output = notes.length > 0 ? `<system-out>${escapeXml(notes.join('\n'))}</system-out>` : '';
  const attributes = `classname="${escapeXml(suite)}" name="${escapeXml(name)}" time="${durationMs / 1000}"`;
  return `<testcase ${attributes}>${failure}${output}</testcase>`;
}

function escapeXml(text: string): string {
  return text
    .replace(INVALID_XML_CHARACTER_PATTERN, '\ufffd')
    .replace(/[<>&"]/g, (character) => `&#${character.charCodeAt(0)};`);
}
