import { appendFileSync, cpSync, existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { applyEdits, modify, parse } from 'jsonc-parser';
import { compileFile } from '../../compiler/index.ts';
import { PROJECT_FILE_NAME } from '../../compiler/project.ts';
import { parseJson, stringifyJson } from '../../core/util/json.ts';
import { getPackagePath } from '../../core/util/package-path.ts';
import { suggestName } from '../../core/util/suggest.ts';
import type { Environment } from '../../runtime/local/secrets.ts';
import { EXIT_CODES, UsageError } from '../exit.ts';
import { printStdout } from '../output/terminal.ts';

const DEFAULT_EXAMPLE = 'guardduty-triage';
const INDEX_DIRECTORY = '.knowledge';
const GUIDES_BY_EXAMPLE: Record<string, string> = {
  'account-investigation': 'investigations.md',
  'alert-response': 'shadow-to-production.md',
};
const GITIGNORE_PATTERNS = ['node_modules/', 'cdk.out/', '.stepagent/', '.env'];

/**
 * Creates a project in the working directory. Overwrites no file, so it can also add `example` to an existing
 * project.
 */
export function initProject(_env: Environment, example: string = DEFAULT_EXAMPLE): number {
  const agentExamples = readdirSync(getPackagePath('agents')).flatMap(
    (entry) => /^(.+)\.test\.yaml$/.exec(entry)?.[1] ?? [],
  );
  // An example with a stepagent.yaml is a separate project, because in agents/ that file would apply to every example.
  const projectExamples = readdirSync(getPackagePath('examples'));
  const examples = [...agentExamples, ...projectExamples];
  if (!examples.includes(example))
    throw new UsageError(`There is no example "${example}". ${suggestName(example, examples)}`);

  const isProjectExample = projectExamples.includes(example);
  if (isProjectExample) copyProjectExample(example);
  else copyAgentExample(example);
  copyMissingFiles(getPackagePath('template'));
  createPathIfMissing('package.json', (path) => writeFileSync(path, `${stringifyJson(createPackageJson(), 2)}\n`));
  ensureNodeEngine();
  updateGitignore();

  printStdout(['bold', '\nNext:']);
  if (!existsSync('node_modules/stepagent')) printStdout(`  npm install ${getPackageSpecifier()}`);
  printStdout('  npx stepagent test');
  if (isProjectExample) {
    printStdout(`  Follow node_modules/stepagent/docs/guides/${GUIDES_BY_EXAMPLE[example]}`);
    return EXIT_CODES.ok;
  }
  printStdout(`  ${getDocumentedCommand(example)}`, ['dim', '  # without --script, a real model']);
  printStdout('  npx stepagent dev --script agents', ['dim', '  # the web console']);
  printStdout('  npx stepagent doctor && npx cdk deploy');
  return EXIT_CODES.ok;
}

function copyProjectExample(example: string): void {
  const exampleDirectory = getPackagePath('examples', example);
  const hasProjectFile = existsSync(PROJECT_FILE_NAME);
  copyMissingFiles(exampleDirectory);
  if (hasProjectFile)
    printStdout([
      'yellow',
      `${PROJECT_FILE_NAME} must have the "vars" and "stages" of ${join(exampleDirectory, PROJECT_FILE_NAME)}.`,
    ]);
}

/** Copies each file under `sourceDirectory` to the same relative path in the working directory, unless it exists. */
function copyMissingFiles(sourceDirectory: string): void {
  for (const file of readdirSync(sourceDirectory, { recursive: true, encoding: 'utf8' }).sort()) {
    const sourcePath = join(sourceDirectory, file);
    if (statSync(sourcePath).isFile()) createPathIfMissing(file, (path) => cpSync(sourcePath, path));
  }
}

function copyAgentExample(example: string): void {
  const examplesDirectory = getPackagePath('agents');
  const compiledDefinition = compileFile(join(examplesDirectory, `${example}.yaml`));
  const manifests = [compiledDefinition, ...('agents' in compiledDefinition ? compiledDefinition.agents : [])].map(
    ({ manifest }) => manifest,
  );
  for (const entry of readdirSync(examplesDirectory)) {
    const entryManifest = manifests.find(({ name }) => entry.split('.')[0] === name);
    if (!entryManifest) continue;
    createPathIfMissing(join('agents', entry), (path) => {
      cpSync(join(examplesDirectory, entry), path, { recursive: true });
      const schemaComment = `# yaml-language-server: $schema=../node_modules/stepagent/dist/${entryManifest.kind}.schema.json\n`;
      if (entry === `${entryManifest.name}.yaml`) writeFileSync(path, schemaComment + readFileSync(path, 'utf8'));
    });
  }
  if (
    manifests.some(({ tools }) =>
      tools.some(({ needs: requirements }) => requirements.some(({ kind }) => kind === 'asset')),
    )
  ) {
    for (const indexFile of readdirSync(join(examplesDirectory, INDEX_DIRECTORY)))
      createPathIfMissing(join('agents', INDEX_DIRECTORY, indexFile), (path) =>
        cpSync(join(examplesDirectory, INDEX_DIRECTORY, indexFile), path),
      );
  }
}

function createPathIfMissing(path: string, writeEntry: (path: string) => void): void {
  const isExistingPath = existsSync(path);
  if (!isExistingPath) writeEntry(path);
  printStdout(isExistingPath ? ['dim', 'kept    '] : ['green', 'created '], path);
}

function createPackageJson(): object {
  const name = basename(resolve('.'))
    .toLowerCase()
    .replace(/[^a-z0-9-]+/g, '-');
  const { engines, allowScripts, dependencies } = readOwnPackage();
  return {
    name,
    private: true,
    engines,
    scripts: { test: 'stepagent test' },
    dependencies: { stepagent: getPackageSpecifier() },
    allowScripts: Object.fromEntries(Object.entries(allowScripts).filter(([dependency]) => dependency in dependencies)),
  };
}

function readOwnPackage(): Record<'engines' | 'allowScripts' | 'dependencies', Record<string, string | boolean>> {
  return parseJson(readFileSync(getPackagePath('package.json'), 'utf8'));
}

/** `npm install` usually writes package.json before `init` runs, without `engines.node`. */
function ensureNodeEngine(): void {
  const text = readFileSync('package.json', 'utf8');
  if (parse(text)?.engines?.node) return;
  const { node } = readOwnPackage().engines;
  const formattingOptions = { insertSpaces: true, tabSize: 2 };
  writeFileSync('package.json', applyEdits(text, modify(text, ['engines', 'node'], node, { formattingOptions })));
  printStdout(['green', 'added   '], `engines.node ${node} to package.json`);
}

/** Returns the dependency specifier that installed this package. The bare name could resolve to a different package. */
function getPackageSpecifier(): string {
  const installerDirectory = dirname(dirname(getPackagePath()));
  const installerPackageFile = join(installerDirectory, 'package.json');
  const specifier: string | undefined = existsSync(installerPackageFile)
    ? parseJson<{ dependencies?: Record<string, string> }>(readFileSync(installerPackageFile, 'utf8')).dependencies
        ?.stepagent
    : undefined;
  if (!specifier) return `file:${getPackagePath()}`;
  return specifier.startsWith('file:')
    ? `file:${resolve(installerDirectory, specifier.slice('file:'.length))}`
    : specifier;
}

function updateGitignore(): void {
  const lines = existsSync('.gitignore') ? readFileSync('.gitignore', 'utf8').split(/\r?\n/) : [''];
  const missingPatterns = GITIGNORE_PATTERNS.filter((pattern) => !lines.includes(pattern));
  if (missingPatterns.length === 0) return;
  appendFileSync('.gitignore', `${lines.at(-1) ? '\n' : ''}${missingPatterns.join('\n')}\n`);
  printStdout(['green', 'ignored '], `${missingPatterns.join(' ')} in .gitignore`);
}

/** Reads the command for `example` from the documentation, so that its options are defined only once. */
function getDocumentedCommand(example: string): string {
  const examplesGuide = readFileSync(getPackagePath('docs/guides/examples.md'), 'utf8');
  return `npx ${new RegExp(`stepagent run agents/${example}\\.yaml.*`).exec(examplesGuide)?.[0] ?? `stepagent run agents/${example}.yaml --script agents`}`;
}
