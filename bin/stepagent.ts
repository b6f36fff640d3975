import { main } from '../lib/cli/program.ts';

// This file is bundled as CommonJS for `launcher.ts`, so it cannot use a top-level `await`.
void main(process.argv, process.env).then((exitCode) => {
  process.exitCode = exitCode;
});
