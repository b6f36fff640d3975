// Runs docs/guides/shadow-to-production.md. Code blocks have the attributes that tutorial.test.ts describes, except:
//
//   file=<path>   The block is a diff, which is applied to <path>.
//   server        The command keeps running until the end of the test.
//   requires=aws  The block is skipped.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { REPOSITORY_ROOT } from '../../support/cli.ts';
import { createTempDirectory } from '../../support/files.ts';
import { waitUntil } from '../../support/wait-until.ts';
import { checkCommand, findMissingLines, parseCodeBlocks, splitLines, startCommand } from './code-blocks.ts';

const GUIDE_TIMEOUT_MS = 300_000;

function applyDiff(diff: string, path: string): void {
  const getTextWithout = (linePrefix) =>
    splitLines(diff)
      .filter((line) => !line.startsWith(linePrefix))
      .map((line) => `${line.slice(1)}\n`)
      .join('');
  const fileText = readFileSync(path, 'utf8');
  expect(fileText).toContain(getTextWithout('+'));
  writeFileSync(path, fileText.replace(getTextWithout('+'), getTextWithout('-')));
}

test(
  'the local commands in the guide exit with the documented codes and print the documented output',
  async () => {
    const markdown = readFileSync(join(REPOSITORY_ROOT, 'docs/guides/shadow-to-production.md'), 'utf8');
    const directory = createTempDirectory();
    let server: ReturnType<typeof startCommand>;
    let consoleLink: string;
    let runId: string;
    for (const block of parseCodeBlocks(markdown).filter(({ attributes }) => !attributes.requires)) {
      const { attributes, content, expectedLines } = block;
      if (attributes.file) applyDiff(content, join(directory, attributes.file));
      else if (attributes.server) {
        server = startCommand(`${content.trim()} --port 0`, directory);
        await waitUntil(() => expect(findMissingLines(expectedLines, server.currentOutput)).toEqual([]));
        [, consoleLink] = /^Console: (.+)$/m.exec(server.currentOutput.stdout);
      } else {
        const command = content.trim().replace('<runId>', runId).replace('<consoleLink>', consoleLink);
        const stdout = await checkCommand(command, block, directory);
        if (command.includes('runs list')) [runId] = splitLines(stdout)[1].split(' ');
      }
    }
    server.child.kill('SIGINT');
    await server;
  },
  GUIDE_TIMEOUT_MS,
);
