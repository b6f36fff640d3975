import { stripVTControlCharacters } from 'node:util';
import { expect, jest, test } from '@jest/globals';
import { printRunTable } from '../../../lib/cli/output/run-table.ts';

const SUMMARY = {
  runId: 'f089b13e38c47023016cc87a',
  createdAt: '2027-01-02T16:25:25.071Z',
  agent: 'triage',
  status: 'succeeded',
  verdict: null,
  label: null,
  costUsd: 0.0123,
};
const ALERT = { id: 'f1', title: 'Outbound port scan', resource: 'i-0123456789abcdef0', account: '111122223333' };

function renderLines(...changes) {
  const writeSpy = jest.spyOn(process.stdout, 'write').mockReturnValue(true);
  printRunTable(
    changes.map((change) => ({ ...SUMMARY, ...change })),
    120,
  );
  const text = writeSpy.mock.calls.map(([chunk]) => chunk).join('');
  writeSpy.mockRestore();
  return stripVTControlCharacters(text).trimEnd().split('\n');
}

test('a row shows the verdict and label, and the next line the title, resource and account', () => {
  expect(
    renderLines({ alert: ALERT, verdict: 'benign', label: 'malicious', dryRun: true }, { tenant: 'acme' }),
  ).toEqual([
    'RUN                       STARTED (UTC)     AGENT   STATUS     VERDICT  LABEL      COST',
    'f089b13e38c47023016cc87a  2027-01-02 16:25  triage  succeeded  benign   malicious  $0.0123',
    '  Outbound port scan  i-0123456789abcdef0  111122223333  dry run',
    'f089b13e38c47023016cc87a  2027-01-02 16:25  triage  succeeded  -        -          $0.0123  tenant acme',
  ]);
});

test('long text with control characters is escaped, and fits in 120 columns', () => {
  const text = `\u001b[2J\nforged row\u202e${'x'.repeat(300)}end`;
  const fields = { agent: 'a'.repeat(64), verdict: text, label: text, tenant: text, costUsd: null };
  const tags = { needsAttention: true, scripted: true, dryRun: true };
  const lines = renderLines({ ...fields, ...tags, alert: { title: text, resource: text, account: text } }, fields);
  expect(lines).toHaveLength(5);
  expect(lines.filter((line) => line.length > 120 || /[\p{Cc}\u202e]/u.test(line))).toEqual([]);
  expect(lines[2]).toMatch(/^ {2}\\u001b\[2J forged.* …x+end .*needs attention/);
});
