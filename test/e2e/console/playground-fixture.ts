import { spawn } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll } from '@jest/globals';
import { CLI_PATH } from '../../support/cli.ts';
import { startDev } from '../../support/dev.ts';
import { createTempDirectory } from '../../support/files.ts';
import { clickButton } from './browser.ts';

export const MODEL = 'bedrock/us.anthropic.claude-sonnet-5';
export const BLOCK_TOOL = {
  type: 'code',
  file: './block.mjs',
  description: 'Blocks a host.',
  parameters: { type: 'object', required: ['id'], properties: { id: { type: 'string' } } },
};
/** The scripted model selects a reply by the number of earlier ones that it receives, so these reveal its history. */
export const NUMBERED_REPLIES = ['First', 'Second', 'Third', 'Fourth'].map((ordinal) => ({
  text: `${ordinal}: {{input.message}}`,
}));

export const createAgentFiles = (name, definition, replies) => ({
  [`agents/${name}.yaml`]: { model: MODEL, task: '{{input}}', ...definition },
  [`agents/${name}.script.yaml`]: { replies },
});

/** Starts one `stepagent dev` for all tests of a file. `readBlockedIds` returns the writes of `BLOCK_TOOL`. */
export function setUpSharedDevServer(files) {
  const fixture = {};
  beforeAll(async () => {
    const directory = createTempDirectory({ ...files, 'blocked.txt': '' });
    const logPath = join(directory, 'blocked.txt');
    const saveFile = (path, content) =>
      writeFileSync(join(directory, path), typeof content === 'string' ? content : JSON.stringify(content));
    saveFile(
      'agents/block.mjs',
      `import { appendFileSync } from 'node:fs';
      export const handler = async ({ id }) => appendFileSync(${JSON.stringify(logPath)}, id + '\\n');`,
    );
    const runCli = (...args) => {
      const { env } = args.pop();
      const child = spawn(process.execPath, [CLI_PATH, ...args], { cwd: directory, env: { ...process.env, ...env } });
      const stderrPromise = Array.fromAsync(child.stderr).then((chunks) => ({ stderr: chunks.join('') }));
      return Object.assign(stderrPromise, { child });
    };
    const readBlockedIds = () => readFileSync(logPath, 'utf8').split('\n');
    Object.assign(fixture, await startDev({ runCli }, '--script', 'agents'), { directory, saveFile, readBlockedIds });
  });
  afterAll(() => fixture.stop?.('SIGKILL'));
  return fixture;
}

export const getChatLog = (page) => page.getByRole('log', { name: 'Conversation' });
export const getMessageField = (page) => page.getByLabel('Message', { exact: true });

export async function sendMessage(page, text) {
  await getMessageField(page).fill(text);
  await clickButton(page, 'Send');
}

/** Lets the server process the next POST to a path that matches `pattern`, and discards its response. */
export async function dropNextResponse(page, pattern) {
  let isDropped = false;
  await page.route(pattern, async (route) => {
    if (isDropped || route.request().method() !== 'POST') return route.fallback();
    isDropped = true;
    await route.fetch();
    await route.abort('connectionreset');
  });
}

/** Samples the page position of each button on every frame. The returned function counts the distinct positions. */
export async function trackButtonPositions(page, labels) {
  const positions = await page.evaluateHandle((buttonLabels) => {
    const positionsByLabel = Object.fromEntries(buttonLabels.map((label) => [label, new Set()]));
    (function samplePositions() {
      for (const button of document.querySelectorAll('button')) {
        const { x, y } = button.getBoundingClientRect();
        positionsByLabel[button.textContent.trim()]?.add(`${Math.round(x + scrollX)} ${Math.round(y + scrollY)}`);
      }
      requestAnimationFrame(samplePositions);
    })();
    return positionsByLabel;
  }, labels);
  return () =>
    positions.evaluate(async (positionsByLabel) => {
      await new Promise(requestAnimationFrame);
      return Object.fromEntries(Object.entries(positionsByLabel).map(([label, { size }]) => [label, size]));
    });
}
