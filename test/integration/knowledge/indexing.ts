import { jest } from '@jest/globals';
import { indexKnowledge } from '../../../lib/cli/commands/index-knowledge.ts';

/** Returns the exit code of the index command, and its combined stdout and stderr. */
export async function runIndexCommand(file) {
  let output = '';
  const spies = [process.stdout, process.stderr].map((stream) =>
    jest.spyOn(stream, 'write').mockImplementation((text) => {
      output += text;
      return true;
    }),
  );
  try {
    return { code: await indexKnowledge(process.env, file), output };
  } finally {
    for (const spy of spies) spy.mockRestore();
  }
}
