import { spawnSync } from 'node:child_process';
import { readFileSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import type { CompileContext } from '../../core/manifest/compile-context.ts';
import { computeFingerprint, computeHash } from '../../core/util/hash.ts';
import { hashLocalRequirements } from './local-requirements.ts';

export interface PipRequirements {
  /** The arguments of `pip install`. */
  args: string[];
  /** The directory against which relative paths are resolved. */
  baseDirectory: string;
  fingerprint: string;
}

/** Lambda's Python 3.15 has glibc 2.34. pip does not infer the older compatible tags, so each is listed. */
const LAMBDA_PLATFORMS = ['manylinux2014', ...Array.from({ length: 18 }, (_, index) => `manylinux_2_${17 + index}`)];
const LAMBDA_WHEEL_OPTIONS = [
  ...LAMBDA_PLATFORMS.map((platform) => `--platform=${platform}_aarch64`),
  '--python-version=3.15',
  '--implementation=cp',
  '--only-binary=:all:',
];

const INCLUDED_FILE_PATTERN = /^[ \t]*(?:-[rc]|--requirement|--constraint)[ \t=]*(?!https?:)(\S+)/gm;

export function compileRequirements(dependencies: string[] | string, context: CompileContext): PipRequirements {
  if (typeof dependencies === 'string') {
    const path = resolve(context.directory, dependencies);
    return {
      args: ['--requirement', path],
      baseDirectory: dirname(path),
      fingerprint: fingerprintFiles(path, context),
    };
  }
  for (const [index, dependency] of dependencies.entries()) {
    if (/^\s*[\w./]/.test(dependency)) continue;
    context
      .getChild(index)
      .reportDiagnostic(
        `"${dependency}" is not a package requirement.`,
        'Specify a requirement, such as requests==2.32.3. Set pip options in a requirements.txt.',
      );
  }
  const fingerprint = computeFingerprint([...dependencies, ...hashLocalRequirements(dependencies, context.directory)]);
  return { args: dependencies, baseDirectory: context.directory, fingerprint };
}

/**
 * Hashes the requirements file at `rootPath`, the files that it includes, and the local packages that they reference.
 */
function fingerprintFiles(rootPath: string, context: CompileContext): string {
  const paths = new Set([rootPath]);
  const hashes: string[] = [];
  for (const path of paths) {
    if (!statSync(path, { throwIfNoEntry: false })?.isFile()) {
      context.reportDiagnostic(
        `There is no file at ${path}.`,
        'Specify the path of a requirements.txt, or a list of packages.',
      );
      continue;
    }
    const content = readFileSync(path);
    hashes.push(computeHash(content.toString().replaceAll('\r\n', '\n')));
    hashes.push(...hashLocalRequirements(new TextDecoder().decode(content).split('\n'), dirname(rootPath)));
    for (const [, includedPath = ''] of new TextDecoder().decode(content).matchAll(INCLUDED_FILE_PATTERN)) {
      paths.add(resolve(dirname(path), includedPath));
    }
  }
  return computeFingerprint(hashes);
}

export function installRequirements(
  { args, baseDirectory }: PipRequirements,
  outputDirectory: string,
  target: 'local' | 'lambda',
): void {
  if (args.length === 0) return;
  const options = [
    '--quiet',
    '--no-input',
    '--no-compile',
    '--disable-pip-version-check',
    '--target',
    resolve(outputDirectory),
  ];
  const { error, status, stderr } = spawnSync(
    'python3',
    ['-m', 'pip', 'install', ...options, ...(target === 'lambda' ? LAMBDA_WHEEL_OPTIONS : []), ...args],
    { cwd: baseDirectory, encoding: 'utf8', stdio: ['ignore', 'ignore', 'pipe'] },
  );
  if (error) throw new Error(`Python dependencies require python3 and pip on the PATH. ${error.message}`);
  if (status === 0) return;
  const wheelHint =
    target === 'lambda' ? ' For Lambda, each dependency requires a wheel for Python 3.15 on Linux arm64.' : '';
  throw new Error(`pip could not install ${args.join(' ')}.${wheelHint}\n${stderr.trim()}`);
}
