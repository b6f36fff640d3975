// Parses the code blocks of a manual page and runs their commands.
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { CLI_PATH, REPOSITORY_ROOT, spawnProcess } from '../../support/cli.ts';

const OFFLINE_ENVIRONMENT = {
  CDK_DISABLE_CLI_TELEMETRY: 'true',
  CDK_DISABLE_VERSION_CHECK: 'true',
  npm_config_offline: 'true',
  npm_config_update_notifier: 'false',
};

export interface CodeBlock {
  language: string;
  attributes: Record<string, string | true>;
  content: string;
  /** The prose between the previous code block and this one. */
  precedingText: string;
  expectedLines: string[];
}

/** Returns the code blocks of `markdown`, with each `text` block merged into the preceding block's `expectedLines`. */
export function parseCodeBlocks(markdown: string): CodeBlock[] {
  const blocks: CodeBlock[] = [];
  for (const [, precedingText, infoString, content] of markdown.matchAll(/(.*?)^```([^\n]*)\n(.*?)^```$/gms)) {
    const [language, ...attributeTexts] = infoString.split(' ');
    if (language === 'text') {
      expect(blocks.at(-1)?.language).toBe('sh');
      blocks.at(-1).expectedLines.push(...splitLines(content));
      continue;
    }
    const entries = attributeTexts.map((text) => text.split('=')).map(([name, value]) => [name, value ?? true]);
    blocks.push({ language, attributes: Object.fromEntries(entries), content, precedingText, expectedLines: [] });
  }
  return blocks;
}

export function splitLines(text: string): string[] {
  return text.trimEnd().split('\n');
}

/** Returns the entries of `expectedLines` that match no complete line of either output stream. */
export function findMissingLines(expectedLines: string[], { stdout, stderr }): string[] {
  return expectedLines.filter((line) => {
    const pattern = new RegExp(`^${line.split('…').map(RegExp.escape).join('.*')}$`, 'm');
    return !pattern.test(stdout) && !pattern.test(stderr);
  });
}

/** Starts `command` in `directory`. Resolves `npx` commands to this checkout, so that npx cannot download a package. */
export function startCommand(command: string, directory: string) {
  const [program, ...args] = command.match(/"[^"]*"|\S+/g).map((word) => word.replaceAll('"', ''));
  const options = { cwd: directory, env: OFFLINE_ENVIRONMENT };
  if (program !== 'npx') return spawnProcess(program, args, options);
  const [binaryName, ...binaryArgs] = args;
  const entryPoints = { stepagent: [CLI_PATH], cdk: [join(REPOSITORY_ROOT, 'node_modules/.bin/cdk'), '--no-notices'] };
  expect(Object.keys(entryPoints)).toContain(binaryName);
  return spawnProcess(process.execPath, [...entryPoints[binaryName], ...binaryArgs], options);
}

/** Runs `command`, checks its exit code and output against the block, and returns its standard output. */
export async function checkCommand(command: string, block: CodeBlock, directory: string): Promise<string> {
  const { code, stdout, stderr } = await startCommand(command, directory);
  const missingLines = findMissingLines(block.expectedLines, { stdout, stderr });
  // `command` and the streams are on both sides so that a failure prints them.
  const diagnostics = { command, stdout, stderr };
  expect({ ...diagnostics, code, missingLines }).toEqual({
    ...diagnostics,
    code: Number(block.attributes.exit ?? 0),
    missingLines: [],
  });
  return stdout;
}
