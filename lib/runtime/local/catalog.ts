import { existsSync, type FSWatcher, readdirSync, statSync, watch } from 'node:fs';
import { dirname, join, parse, resolve } from 'node:path';
import { setImmediate as waitForImmediate } from 'node:timers/promises';
import type { InvalidDefinition } from '../../api/contract/invalid-definition.ts';
import { CompilationCache, type FileCompilation, toCompiledDefinition } from '../../compiler/compilation-cache.ts';
import { throwIfDiagnostics } from '../../compiler/diagnostics.ts';
import { compilePath, findDuplicateNames } from '../../compiler/index.ts';
import { listProjectDirectories, PROJECT_FILE_NAME } from '../../compiler/project.ts';
import type { CompiledDefinition, Manifest } from '../../core/manifest/workflow.ts';
import type { Catalog, DeployedDefinition } from '../../engine/services.ts';
import type { Deployments } from './deployments.ts';

/** Saving a file can emit several change events, from the editor and from a formatter. */
const DEBOUNCE_MS = 150;
const IGNORED_NAME_PATTERN = /^\.|^(node_modules|cdk\.out|dist|__pycache__)$|~$/;

export interface CatalogSource {
  directory: string;
  model?: string;
  script?: string;
  stage?: string;
}

/**
 * The agents and workflows in a directory. A file that becomes invalid keeps its last valid version, with a
 * `definitionError`: its open runs continue, and its triggers still store their alerts.
 */
export class LiveCatalog {
  readonly #deployments: Deployments;
  readonly #source: CatalogSource;
  #catalog: Catalog = new Map();
  #invalidDefinitions: InvalidDefinition[] = [];
  #reloadQueue = Promise.resolve();
  /** Starts the reload that is waiting for `DEBOUNCE_MS`, if there is one. */
  #startPendingReload?: () => void;

  constructor(deployments: Deployments, source: CatalogSource) {
    this.#deployments = deployments;
    this.#source = source;
  }

  readonly getCatalog = (): Catalog => this.#catalog;
  readonly listInvalidDefinitions = (): InvalidDefinition[] => this.#invalidDefinitions;

  /** Throws if any file is invalid: with no earlier version, its open runs could not continue. */
  async load(): Promise<void> {
    const deployedDefinitions = await Promise.all(
      compilePath(this.#source.directory, this.#source).map(({ file, ...compiledDefinition }) =>
        this.#deployDefinition(file, compiledDefinition),
      ),
    );
    this.#catalog = new Map(deployedDefinitions.map((definition) => [definition.manifest.name, definition]));
  }

  /** Loads each file independently, so that an invalid file does not affect the others. */
  async reload(): Promise<void> {
    const previousDefinitions = new Map(
      [...this.#catalog.values()].map((definition) => [definition.origin?.file as string, definition]),
    );
    const catalog = new Map<string, DeployedDefinition<Manifest>>();
    const errorsByFile = new Map<string, Error>();
    const previousFiles = [...previousDefinitions.keys()].filter((file) => existsSync(file));
    try {
      const entries = compileEntries(this.#source, previousFiles);
      const duplicateNames = findDuplicateNames(entries);
      for (const entry of entries) {
        try {
          throwIfDiagnostics(duplicateNames.filter(({ file }) => file === entry.file));
          const definition = await this.#deployDefinition(entry.file, toCompiledDefinition(entry));
          catalog.set(definition.manifest.name, definition);
        } catch (error) {
          errorsByFile.set(resolve(entry.file), error as Error);
        }
      }
    } catch (error) {
      // An invalid stepagent.yaml applies to every file.
      for (const file of previousFiles) errorsByFile.set(file, error as Error);
    }
    this.#invalidDefinitions = [...errorsByFile].map(([file, { message }]) => {
      const previousDefinition = previousDefinitions.get(file);
      const name = previousDefinition?.manifest.name;
      if (name && !catalog.has(name)) catalog.set(name, { ...previousDefinition, definitionError: message });
      return { name: name ?? parse(file).name, message };
    });
    this.#catalog = catalog;
  }

  /** Reloads the catalog whenever a file changes, and then calls `onLoad`, with the error if watching failed. */
  watch(signal: AbortSignal, onLoad: (error?: Error) => void): void {
    const { directory } = this.#source;
    const root = statSync(directory).isDirectory() ? directory : dirname(directory);
    let watchers: FSWatcher[] = [];
    let timer: NodeJS.Timeout | undefined;
    const onChange = (_event: string, name: string | null): void => {
      if (IGNORED_NAME_PATTERN.test(name ?? '')) return;
      clearTimeout(timer);
      this.#startPendingReload = () => {
        clearTimeout(timer);
        this.#startPendingReload = undefined;
        // Reloads are serialized, so that a slow reload cannot overwrite the result of a newer reload.
        this.#reloadQueue = this.#reloadQueue.then(reloadCatalog);
      };
      timer = setTimeout(this.#startPendingReload, DEBOUNCE_MS).unref();
    };
    // Node's recursive watch would include node_modules and the data directory.
    const restartWatchers = (): void => {
      for (const watcher of watchers) watcher.close();
      watchers = [
        ...listDirectoryTree(root).map((path) => watch(path, { signal }, onChange)),
        ...listProjectDirectories(root)
          .slice(1)
          .filter((path) => existsSync(join(path, PROJECT_FILE_NAME)) || resolve(path) === process.cwd())
          .map((path) => watch(path, { signal }, (event, name) => name === PROJECT_FILE_NAME && onChange(event, name))),
      ];
    };
    const reloadCatalog = async (): Promise<void> => {
      if (signal.aborted) return;
      try {
        restartWatchers();
        await this.reload();
        onLoad();
      } catch (error) {
        onLoad(error as Error);
      }
    };
    restartWatchers();
  }

  /** Waits until the catalog reflects every file that has been saved, and no reload is in progress. */
  async waitForReload(): Promise<void> {
    // A change event may be in the same iteration of the event loop as the caller's request.
    await waitForImmediate();
    this.#startPendingReload?.();
    await this.#reloadQueue;
  }

  async #deployDefinition(file: string, definition: CompiledDefinition): Promise<DeployedDefinition<Manifest>> {
    const { model, script, stage } = this.#source;
    const origin = { file: resolve(file), model, script: script && resolve(script), stage };
    return (await this.#deployments.load(origin, definition))[0];
  }
}

/**
 * Compiles the directory and `previousFiles`, which the directory scan may skip: an empty file is not a definition.
 * `previousFiles` come first, so that a duplicate name is an error of the newer file.
 */
function compileEntries({ directory, model, stage }: CatalogSource, previousFiles: string[]): FileCompilation[] {
  const cache = new CompilationCache({ model, stage });
  const isDirectory = statSync(directory).isDirectory();
  const entries = isDirectory ? cache.compileDirectory(directory) : [cache.compileFile(directory)];
  return [...new Set([...previousFiles.map((file) => cache.compileFile(file)), ...entries])];
}

function listDirectoryTree(directory: string): string[] {
  const subdirectories = readdirSync(directory, { withFileTypes: true }).filter(
    (entry) => entry.isDirectory() && !IGNORED_NAME_PATTERN.test(entry.name),
  );
  return [directory, ...subdirectories.flatMap(({ name }) => listDirectoryTree(join(directory, name)))];
}
