import { readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';

const IMPORT_PATTERN =
  /\bfrom[ \t]+(\w+)[\w.]*[ \t]+import\b|(?:^|[;:])[ \t\uFEFF]*import[ \t]+([\w., \t]+)|(?:import_module|__import__)\(\s*['"](\w+)/gm;

/**
 * Returns the file at `path` and the sibling modules and packages that it imports transitively, by relative path. Other
 * siblings are excluded, so that they are not deployed and editing them does not change this tool's hash.
 */
export function collectPythonSources(path: string): Map<string, Buffer> {
  const directory = dirname(path);
  const siblingNames = new Set(readdirSync(directory));
  const sources = new Map([[basename(path), readFileSync(path)]]);

  // The loop also visits the entries that it adds to `sources`.
  for (const [name, content] of sources) {
    if (!name.endsWith('.py')) continue;
    for (const module of listImportedNames(content.toString())) {
      if (siblingNames.delete(`${module}.py`))
        sources.set(`${module}.py`, readFileSync(join(directory, `${module}.py`)));
      const files = siblingNames.delete(module) ? listFiles(directory, module) : [];
      if (!files.some((file) => file.endsWith('.py'))) continue;
      for (const file of files) sources.set(file, readFileSync(join(directory, file)));
    }
  }
  return sources;
}

function listImportedNames(source: string): string[] {
  return [...source.replace(/\\\r?\n/g, ' ').matchAll(IMPORT_PATTERN)]
    .flatMap(([, fromModule, moduleList, dynamicModule]) =>
      (fromModule ?? moduleList ?? dynamicModule ?? '').split(','),
    )
    .flatMap((name) => /\w+/.exec(name) ?? []);
}

function listFiles(root: string, path: string): string[] {
  if (!statSync(join(root, path)).isDirectory()) return [path];
  return readdirSync(join(root, path))
    .filter((name) => !name.startsWith('.') && name !== '__pycache__')
    .flatMap((name) => listFiles(root, `${path}/${name}`));
}
