import { expect, test } from '@jest/globals';
import { REPOSITORY_ROOT, spawnProcess } from '../../support/cli.ts';

test('the live suite exits with code 1 unless STEPAGENT_LIVE=1', async () => {
  const { code, stderr } = await spawnProcess('npm', ['run', '-s', 'jest', '--', '--selectProjects', 'live'], {
    cwd: REPOSITORY_ROOT,
    env: { STEPAGENT_LIVE: '' },
  });
  expect(stderr).toContain('To allow that, set STEPAGENT_LIVE=1.');
  expect(stderr).toMatch(/Tests: +0 total/);
  expect(code).toBe(1);
});
