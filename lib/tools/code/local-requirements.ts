import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { hashSources } from './bundle.ts';

/**
 * `PATH_OPTION_PATTERN` and `LOCAL_PATH_PATTERN` match local paths: `./kit`, `-e ../kit[extra]`, `kit-1.0.whl`,
 * `kit @ file:///kit`, `--find-links wheels`.
 */
const PATH_OPTION_PATTERN = /^(?:-[ef]|--editable|--find-links)[ \t=]*/;
const LOCAL_PATH_PATTERN = /^\.|[/\\]|\.(whl|zip|tar\.gz)$/;
/**
 * Paths that pip and other tools generate in a project. They are excluded, so that an installation does not change the
 * hash.
 */
const GENERATED_PATH_PATTERN = /(^|\/)(\.[^/]*|__pycache__|node_modules|cdk\.out|[^/]*\.egg-info)$|^(build|dist)$/;

/** Hashes each local file or directory in `requirements`, since editing it does not change its version. */
export function hashLocalRequirements(requirements: string[], baseDirectory: string): string[] {
  return requirements.flatMap((requirement) => {
    const path = findLocalPath(requirement.trim(), baseDirectory);
    if (!path) return [];
    const sources = listFiles(path, path).map((file): [string, Buffer] => [
      toRelativePosixPath(path, file),
      readFileSync(file),
    ]);
    return [hashSources('', sources)];
  });
}

function findLocalPath(requirement: string, baseDirectory: string): string | undefined {
  const target = requirement.replace(PATH_OPTION_PATTERN, '').replace(/(^|\s)#.*|\s*;.*|\s+--.*|\[[^\]]*\]/g, '');
  const fileUrlPath = /(?:^|@\s*)file:(?:\/\/)?([^#]*)/.exec(target)?.[1];
  if (fileUrlPath === undefined && !PATH_OPTION_PATTERN.test(requirement) && !LOCAL_PATH_PATTERN.test(target))
    return undefined;
  const path = resolve(baseDirectory, fileUrlPath === undefined ? target : decodeURIComponent(fileUrlPath));
  return existsSync(path) ? path : undefined;
}

function toRelativePosixPath(root: string, path: string): string {
  return relative(root, path).replaceAll('\\', '/');
}

function listFiles(root: string, path: string): string[] {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats?.isDirectory()) return stats?.isFile() ? [path] : [];
  const isVirtualEnvironment = existsSync(join(path, 'pyvenv.cfg'));
  return (isVirtualEnvironment ? [] : readdirSync(path))
    .map((name) => join(path, name))
    .filter((child) => !GENERATED_PATH_PATTERN.test(toRelativePosixPath(root, child)))
    .flatMap((child) => listFiles(root, child));
}
