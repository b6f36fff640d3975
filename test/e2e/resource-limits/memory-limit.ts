import { join } from 'node:path';
import { expect } from '@jest/globals';
import { MODEL } from '../../support/agent.ts';
import { createCliProject, REPOSITORY_ROOT } from '../../support/cli.ts';

const MAX_HEAP_MB = 320;
/** Buffers are allocated outside the heap, so the resident set size is checked too. */
const MAX_RSS_MB = 768;
const PEAK_RSS_MODULE = JSON.stringify(join(REPOSITORY_ROOT, 'test/support/peak-rss.cjs'));
const REPORT_PEAK_RSS_SCRIPT = `process.on('exit', () => console.error('peak', require(${PEAK_RSS_MODULE}).readPeakRssMb()));`;

/** Sets the heap limit, and dummy credentials for mock models on loopback. */
export const MEMORY_LIMIT_ENVIRONMENT = {
  NODE_OPTIONS: `${process.env.NODE_OPTIONS} --max-old-space-size=${MAX_HEAP_MB} --require ./peak.cjs`,
  OPENAI_API_KEY: 'test-key',
  ANTHROPIC_API_KEY: 'test-key',
  AWS_REGION: 'us-east-1',
  AWS_ACCESS_KEY_ID: 'id',
  AWS_SECRET_ACCESS_KEY: 'secret',
};

export const createMemoryLimitedProject = (files) => createCliProject({ ...files, 'peak.cjs': REPORT_PEAK_RSS_SCRIPT });

/** Also fails if the process exceeded the heap limit, because it then aborts without reporting its peak. */
export function assertPeakMemory(processResult) {
  expect(processResult.stderr).toMatch(/^peak /m);
  expect(Number(/^peak (.+)/m.exec(processResult.stderr)[1])).toBeLessThan(MAX_RSS_MB);
  return processResult;
}

/** Runs the built CLI with `args` in a project of `files`, and asserts its peak memory. */
export async function runCliWithMemoryLimit(files, ...args) {
  return assertPeakMemory(await createMemoryLimitedProject(files).runCli(...args, { env: MEMORY_LIMIT_ENVIRONMENT }));
}

/** Runs the agent `definition` with scripted `replies`, or with its configured model if `replies` is undefined. */
export function runAgentWithMemoryLimit(definition, { replies, files, args = [] } = {}) {
  return runCliWithMemoryLimit(
    { 'agent.json': { model: MODEL, task: 'Go.', ...definition }, 'script.json': { replies }, ...files },
    ...['run', 'agent.json', '--json', ...(replies ? ['--script', 'script.json'] : []), ...args],
  );
}

export const createNestedJson = (depth) => '['.repeat(depth) + ']'.repeat(depth);
