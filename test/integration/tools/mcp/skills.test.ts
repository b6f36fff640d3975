import { createHash } from 'node:crypto';
import { expect, test } from '@jest/globals';
import { hashFrontmatter, matchesFrontmatter } from '../../../../lib/tools/mcp/skills/frontmatter.ts';
import { runAgent } from '../../../support/agent.ts';
import { createPdf } from '../../../support/document-samples.ts';
import { startMcpServer } from '../../../support/mock-mcp-server.ts';
import { compileTools } from '../../../support/network-tools.ts';
import { createReplyScript, listToolCalls } from '../../../support/scripts.ts';

const SKILL_ROOT_URI = 'skill://billing/refunds/';
const SKILL_URI = `${SKILL_ROOT_URI}SKILL.md`;
const FRONTMATTER = { name: 'refunds', description: 'Refund an order', metadata: { version: 2 } };
const FILES = {
  'SKILL.md': '---\r\nname: refunds\r\nmetadata: { version: 2 }\r\ndescription: Refund an order\r\n---\r\nAsk José.',
  'docs/rate%20card.md': 'Up to 50.',
  'form.pdf': Buffer.from(createPdf(['Form 4711'])),
};
const SKILL_ENTRY = {
  uri: SKILL_URI,
  frontmatter: FRONTMATTER,
  resources: Object.entries(FILES).map(([path, content]) => ({
    uri: SKILL_ROOT_URI + path,
    digest: `sha256:${createHash('sha256').update(content).digest('hex')}`,
    size: Buffer.byteLength(content),
  })),
};

/** Runs an agent that calls `guide_read` with each of `inputs`. */
async function readSkills(inputs, { skills = [SKILL_ENTRY], files = FILES, era = 'modern', allow } = {}) {
  const readResource = ({ params: { uri } }) => {
    const content = files[uri.slice(SKILL_ROOT_URI.length)];
    const field = typeof content === 'string' ? { text: content } : { blob: content.toString('base64') };
    return { result: { contents: [{ uri, ...field }] } };
  };
  const { definition, listReceivedMessages } = await startMcpServer(
    {
      'skills/list': { result: { skills } },
      'skills/get': { result: { skill: SKILL_ENTRY } },
      'resources/read': readResource,
    },
    { era },
  );
  const calls = inputs.map((input) => ({ tool: 'guide_read', input: { uri: SKILL_URI, ...input } }));
  const script = createReplyScript(...(calls.length > 0 ? [{ calls }] : []), { text: 'Done.' });
  const guide = { ...definition, type: 'mcp_skills', ...(allow && { allow }) };
  const { result, requests } = await runAgent({ tools: { guide } }, { script });
  return { result, requests, calls: listToolCalls(result), readCount: listReceivedMessages('resources/read').length };
}

test('the model receives each description, and no file is read until it calls the tool', async () => {
  const dynamicSkill = { uri: 'skill://live/SKILL.md', frontmatter: { name: 'live' }, resources: 'dynamic' };
  const { result, requests, readCount } = await readSkills([], { skills: [null, dynamicSkill, SKILL_ENTRY] });
  const { description } = requests[0].tools.find(({ name }) => name === 'guide_read');
  expect(description).toMatch(/are:\n- skill:\/\/billing\/refunds\/SKILL.md: Refund an order$/);
  expect(result.skippedTools).toContainEqual({ tool: 'guide_read', reason: expect.stringContaining('"live"') });
  expect(readCount).toBe(0);
});

test.each(['legacy', 'modern'])('a skill and its supporting files are read from a %s server', async (era) => {
  const inputs = [{}, { path: './docs/rate card.md' }, { path: 'form.pdf' }, { path: '../other/SKILL.md' }];
  const { calls, requests } = await readSkills(inputs, { era });
  expect(calls).toMatchObject([
    { status: 'ok', output: { text: FILES['SKILL.md'], files: ['SKILL.md', 'docs/rate card.md', 'form.pdf'] } },
    { status: 'ok', output: 'Up to 50.' },
    { status: 'ok', output: { name: 'form.pdf' } },
    { status: 'error', output: expect.stringContaining('has no file') },
  ]);
  expect(requests[1].results[2].text).toContain('Form 4711');
});

test.each([
  ['SHA-256 digest', { files: { ...FILES, 'SKILL.md': FILES['SKILL.md'].replace('Ask', 'Pay') } }],
  ['SHA-256 digest', { files: { ...FILES, 'docs/rate%20card.md': 'Up to 99.' } }],
  ['bytes', { files: { ...FILES, 'SKILL.md': `${FILES['SKILL.md']}!` } }],
  ['frontmatter', { skills: [{ ...SKILL_ENTRY, frontmatter: { ...FRONTMATTER, metadata: { version: 3 } } }] }],
])('content that differs from the listing in its %s is rejected', async (expectedError, options) => {
  const { calls } = await readSkills([{ path: 'docs/rate card.md' }], options);
  expect(calls).toMatchObject([{ status: 'error', output: expect.stringContaining(expectedError) }]);
});

test('a supporting file is read by its URI, or by a percent-encoded path', async () => {
  const uri = `${SKILL_ROOT_URI}docs/rate%20card.md`;
  const { calls } = await readSkills([{ uri }, { path: uri }, { path: 'docs/rate%20card.md' }], { allow: ['refunds'] });
  expect(calls.map(({ output }) => output)).toEqual(Array(3).fill('Up to 50.'));
});

test.each([
  ['yes', true, true],
  ['yes', 'yes', true],
  ['1e3', '1e3', true],
  ['1e3', 1000, true],
  ['010', 8, true],
  ['010', 10, true],
  ['2026-01-02', '2026-01-02T00:00:00.000Z', true],
  ['[on, ~, "---"]', [true, null, '---'], true],
  ['yes', false, false],
  ['Read', 'Bash', false],
  ['[', '[', false],
])('matchesFrontmatter for the YAML value %s and the listed value %j returns %s', (yaml, listedValue, expected) => {
  expect(matchesFrontmatter(`---\nkey: ${yaml}\n---\n`, hashFrontmatter({ key: listedValue }))).toBe(expected);
});

test('the compiler rejects a fixed value that would never be sent', () => {
  const definition = { type: 'mcp_skills', url: 'https://a.test/mcp', fixed: { tenant: 'acme' } };
  expect(() => compileTools(definition)).toThrow('has no parameter "tenant"');
});

test('an unlisted skill is read by its URI, unless there is an allow list', async () => {
  expect((await readSkills([{}], { skills: [] })).calls).toMatchObject([{ status: 'ok' }]);
  const otherSkill = {
    uri: `${SKILL_ROOT_URI}form.pdf`,
    frontmatter: { name: 'other' },
    resources: SKILL_ENTRY.resources.slice(-1),
  };
  const skills = [SKILL_ENTRY, otherSkill];
  expect(await readSkills([{}], { skills, allow: ['other'] })).toMatchObject({
    calls: [{ status: 'error' }],
    readCount: 0,
  });
});

test('the run fails if allow contains a skill that the server does not list', async () => {
  const { result } = await readSkills([], { allow: ['refund'] });
  expect(result.error.message).toContain('has no skill refund. Under `allow`, choose from: refunds.');
});
