// Runs docs/getting-started.md. The attributes after a code block's language select how the block is handled:
//
//   file=<path>        The block is written to <path>.
//   exit=<code>        The command must exit with <code>. The default is 0.
//   server             The command keeps running, and is stopped once it has printed the expected output.
//   requires=registry  The built package is linked instead of the installation.
//   requires=aws       The commands are checked without AWS credentials.
//
// A `text` block lists lines that the preceding command must print. In those lines, `…` matches any text.
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from '@jest/globals';
import { REPOSITORY_ROOT } from '../../support/cli.ts';
import { createTempDirectory } from '../../support/files.ts';
import { waitUntil } from '../../support/wait-until.ts';
import {
  type CodeBlock,
  checkCommand,
  findMissingLines,
  parseCodeBlocks,
  splitLines,
  startCommand,
} from './code-blocks.ts';

const TUTORIAL_TIMEOUT_MS = 300_000;
const EXIT_FAILED = 1;
const EXIT_USAGE = 2;

function writeProjectFile({ attributes, content, precedingText }: CodeBlock, directory: string): void {
  // Rendered Markdown does not show the attribute, so the prose must state the path.
  expect(precedingText).toContain(`\`${attributes.file}\``);
  const path = join(directory, attributes.file);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
}

/** Links this checkout and its peer dependencies into `directory`, where `npm install` would install them. */
function linkPackage(command: string, directory: string): void {
  expect(command).toBe('npm install <repository-url>');
  const { name, peerDependencies } = JSON.parse(readFileSync(join(REPOSITORY_ROOT, 'package.json'), 'utf8'));
  const modulesDirectory = join(directory, 'node_modules');
  mkdirSync(modulesDirectory);
  symlinkSync(REPOSITORY_ROOT, join(modulesDirectory, name));
  for (const dependency of Object.keys(peerDependencies))
    symlinkSync(join(REPOSITORY_ROOT, 'node_modules', dependency), join(modulesDirectory, dependency));
}

/** The test setup removes the AWS Region and credentials, so `stepagent` fails before it sends a request. */
async function checkAwsCommand(command: string, directory: string): Promise<void> {
  const [, binaryName, subcommand] = command.split(' ');
  if (binaryName === 'cdk') {
    const { stdout } = await startCommand(`${command} --help`, directory);
    // For an unknown subcommand, the first line is the general usage.
    expect(stdout).toMatch(new RegExp(`^cdk ${subcommand}\\b`));
    return;
  }
  const stackName = /--stack (\S+)/.exec(command)?.[1];
  if (stackName) expect(readdirSync(join(directory, 'cdk.out'))).toContain(`${stackName}.template.json`);
  const inputPath = /--input (\S+)/.exec(command)?.[1];
  if (inputPath) expect(existsSync(join(directory, inputPath))).toBe(true);
  const { code, stdout, stderr } = await startCommand(command, directory);
  expect({ command, code, output: stdout + stderr }).toEqual({
    command,
    code: stackName ? EXIT_USAGE : EXIT_FAILED,
    output: expect.stringContaining('AWS_REGION'),
  });
}

async function checkServerCommand(command: string, expectedLines: string[], directory: string): Promise<void> {
  // Port 0 selects a free port, because the default port may be in use.
  const server = startCommand(`${command} --port 0`, directory);
  await waitUntil(() => expect(findMissingLines(expectedLines, server.currentOutput)).toEqual([]));
  server.child.kill('SIGINT');
  await server;
}

test(
  'the commands in the tutorial exit with the documented codes and print the documented output',
  async () => {
    const blocks = parseCodeBlocks(readFileSync(join(REPOSITORY_ROOT, 'docs/getting-started.md'), 'utf8'));
    const directory = createTempDirectory();
    let runId: string | undefined;
    for (const block of blocks) {
      const { file, requires, server } = block.attributes;
      if (file) {
        writeProjectFile(block, directory);
        continue;
      }
      expect(block.language).toBe('sh');
      for (const command of splitLines(block.content)) {
        if (requires === 'registry') linkPackage(command, directory);
        else if (requires === 'aws') await checkAwsCommand(command, directory);
        else if (server) await checkServerCommand(command, block.expectedLines, directory);
        else {
          const stdout = await checkCommand(command.replace('<runId>', runId), block, directory);
          // The tutorial tells the reader to copy the ID from the first column of `runs list`.
          if (command.includes('runs list')) [runId] = splitLines(stdout)[1].split(' ');
        }
      }
    }
    expect(runId).toBeDefined();
  },
  TUTORIAL_TIMEOUT_MS,
);
