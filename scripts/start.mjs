// `npm start`: triages the sample finding. It uses the scripted model unless `--model` is passed.
import { spawnSync } from 'node:child_process';

const userArguments = process.argv.slice(2);
const hasModel = userArguments.some((argument) => /^--model(=|$)/.test(argument));
const scriptArguments = hasModel ? [] : ['--script', 'agents/guardduty-triage.script.yaml'];
const runArguments = ['run', 'agents/guardduty-triage.yaml', '--input', 'agents/guardduty-triage/finding.json'];

process.exitCode =
  spawnSync(process.execPath, ['dist/stepagent.js', ...runArguments, ...scriptArguments, ...userArguments], {
    stdio: 'inherit',
  }).status ?? 1;
