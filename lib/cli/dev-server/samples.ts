import { basename, join, parse } from 'node:path';
import { readDataFile } from '../../compiler/index.ts';
import type { SampleInput } from '../../console/dev-types.ts';
import type { Manifest } from '../../core/manifest/workflow.ts';
import { computeFingerprint } from '../../core/util/hash.ts';
import { isObject, type Json } from '../../core/util/json.ts';
import { validateRunInput } from '../../engine/lifecycle/input.ts';
import type { DeployedDefinition } from '../../engine/services.ts';
import type { SuiteDefinition } from '../../evals/schema.ts';
import { findTestFiles, isDirectory, listDirectoryEntries, resolveSiblingPath } from '../../evals/test-files.ts';
import { buildTriggerInputs } from '../../triggers/trigger-inputs.ts';

const CONTEXT_FILE = 'context.json';
const MAX_SAMPLES = 30;

/**
 * Returns the inputs in `<name>/*.json` and in the definition's test cases, except those that fail input
 * validation.
 */
export async function loadSamples({ manifest, origin }: DeployedDefinition<Manifest>): Promise<SampleInput[]> {
  if (!origin) return [];
  const candidates = [...readDirectorySamples(origin.file), ...findTestFiles(origin.file).flatMap(readCaseSamples)];
  const samples = new Map<string, SampleInput>();
  for (const sample of candidates) {
    const key = computeFingerprint([sample.input, sample.context]);
    if (samples.size < MAX_SAMPLES && !samples.has(key) && (await isValidSample(manifest, sample)))
      samples.set(key, sample);
  }
  return [...samples.values()];
}

function readDirectorySamples(file: string): SampleInput[] {
  const directory = join(parse(file).dir, parse(file).name);
  const context = tryReadDataFile(join(directory, CONTEXT_FILE));
  return (isDirectory(directory) ? listDirectoryEntries(directory) : [])
    .filter((path) => path.endsWith('.json') && basename(path) !== CONTEXT_FILE)
    .flatMap((path) => toSamples(basename(path), tryReadDataFile(path), context));
}

function readCaseSamples(file: string): SampleInput[] {
  const { defaults, cases } = (tryReadDataFile(file) ?? {}) as SuiteDefinition;
  return (Array.isArray(cases) ? cases.filter(isObject) : []).flatMap(({ name, input, inputFile, context }) =>
    toSamples(
      `Test: ${name}`,
      typeof inputFile === 'string' ? tryReadDataFile(resolveSiblingPath(file, inputFile)) : input,
      {
        ...defaults?.context,
        ...context,
      },
    ),
  );
}

function toSamples(label: string, input: Json | undefined, context: Json | undefined): SampleInput[] {
  return input === undefined ? [] : [{ label, input, context: isObject(context) ? context : {} }];
}

/** Returns undefined for a missing or partially written `file`. */
function tryReadDataFile(file: string): Json | undefined {
  try {
    return readDataFile(file);
  } catch {
    return undefined;
  }
}

function isValidSample(manifest: Manifest, { input, context }: SampleInput): Promise<boolean> {
  return validateRunInput(manifest, { input, context, alert: buildTriggerInputs(manifest, input)[0]?.alert }).then(
    () => true,
    () => false,
  );
}
