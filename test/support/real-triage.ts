import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parse } from 'yaml';
import { CONTEXT_WINDOW } from './llama-server.ts';

const AGENTS_DIRECTORY = fileURLToPath(new URL('../../agents', import.meta.url));

const readExampleFile = (path) => readFileSync(join(AGENTS_DIRECTORY, path), 'utf8');

/** The example's GuardDuty event. For this input, the default model calls a lookup tool and returns a valid verdict. */
export const TRIAGE_EVENT = JSON.parse(readExampleFile('guardduty-triage/finding.json'));

/** An agent's `model` for the server that `startChatServer` started at `url`. */
export function createModelDefinition(url) {
  return { id: 'compatible/local', baseUrl: `${url}/v1`, temperature: 0, contextWindow: CONTEXT_WINDOW };
}

/** The files of the GuardDuty example, by path relative to an agents directory, with only its `model` replaced. */
export function createTriageFiles(model) {
  const paths = readdirSync(join(AGENTS_DIRECTORY, 'guardduty-triage')).map((name) => `guardduty-triage/${name}`);
  return {
    ...Object.fromEntries(paths.map((path) => [path, readExampleFile(path)])),
    'guardduty-triage.yaml': JSON.stringify({ ...parse(readExampleFile('guardduty-triage.yaml')), model }),
  };
}
