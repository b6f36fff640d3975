import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { toUniqueToolName } from '../../../lib/tools/names.ts';

const noUsedNames = new Set();

test.each(['search', '_private', 'jira_get-issue', 'x'.repeat(64)])(
  'returns the valid, unused name %s unchanged',
  (name) => {
    expect(toUniqueToolName(name, noUsedNames)).toBe(name);
  },
);

test.each([
  ['github_repos.list/all', 'github_repos_list_all'],
  ['2fa', '_2fa'],
  ['-x', '_-x'],
  ['', '_'],
])('sanitizes "%s"', (preferredName, name) => {
  expect(toUniqueToolName(preferredName, noUsedNames)).toBe(name);
});

test('truncates a long name to its head and tail, independently of the other names', () => {
  const [firstName, secondName] = ['a', 'b'].map(
    (middleCharacter) => `security_${'x'.repeat(40)}${middleCharacter}${'x'.repeat(40)}_findings`,
  );
  const name = toUniqueToolName(firstName, noUsedNames);
  expect(name).toMatch(/^security_x+_x+_findings_[0-9a-f]{8}$/);
  expect(name).toHaveLength(64);
  expect(toUniqueToolName(firstName, new Set([toUniqueToolName(secondName, noUsedNames)]))).toBe(name);
});

test('returns valid, distinct names for any list of names, including duplicates', () => {
  const preferredName = fc.oneof(fc.string({ unit: 'binary', size: 'medium' }), fc.nat(70).map('a'.repeat.bind('a')));
  fc.assert(
    fc.property(fc.array(preferredName), (names) => {
      const usedNames = new Set();
      for (const name of [...names, ...names, ...names]) usedNames.add(toUniqueToolName(name, usedNames));
      expect(usedNames.size).toBe(names.length * 3);
      for (const name of usedNames) expect(name).toMatch(/^[a-zA-Z_][a-zA-Z0-9_-]{0,63}$/);
    }),
    { seed: 1 },
  );
});
