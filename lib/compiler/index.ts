import { statSync } from 'node:fs';
import type { CompiledAgent } from '../core/manifest/agent.ts';
import type { CompiledDefinition } from '../core/manifest/workflow.ts';
import { compileManifest } from './agent/agent.ts';
import {
  CompilationCache,
  type CompileOptions,
  type FileCompilation,
  toCompiledDefinition,
} from './compilation-cache.ts';
import { Compilation } from './context.ts';
import { type Diagnostic, NO_POSITION, throwIfDiagnostics } from './diagnostics.ts';
import { createInlineSource } from './parse/source.ts';
import { readStage } from './stages/stage.ts';

export type { AgentDefinition } from './agent/schema.ts';
export { DefinitionError, type Diagnostic } from './diagnostics.ts';
export { parseData, readDataFile } from './parse/source.ts';

/** Compiles an agent or a workflow. */
export function compileFile(file: string, options: CompileOptions = {}): CompiledDefinition {
  return toCompiledDefinition(new CompilationCache(options).compileFile(file));
}

export function compileAgentFile(file: string, options: CompileOptions = {}): CompiledAgent {
  const compiledDefinition = compileFile(file, options);
  if ('agents' in compiledDefinition)
    throwIfDiagnostics([
      {
        file,
        ...NO_POSITION,
        message: 'This is a workflow, not an agent.',
        suggestion: 'Use its directory, or one of its agents.',
      },
    ]);
  return compiledDefinition as CompiledAgent;
}

/** Paths in `definition` resolve against `options.directory`. `options.name` applies if `definition` has no name. */
export function compileAgent(
  definition: unknown,
  options: { directory: string; name?: string; stage?: string },
): CompiledAgent {
  const compilation = new Compilation(options.directory, readStage(options.directory, options.stage));
  const source = compilation.addSource(createInlineSource(definition, options.name ?? 'definition'));
  return toCompiledDefinition({
    compilation,
    manifest: compileManifest(source, compilation, { defaultName: options.name }),
  }) as CompiledAgent;
}

/**
 * Compiles the file `path`, or each definition directly in the directory `path` and each agent that its workflows
 * use.
 */
export function compilePath(path: string, options: CompileOptions = {}): (CompiledDefinition & { file: string })[] {
  const isDirectory = statSync(path, { throwIfNoEntry: false })?.isDirectory();
  if (!isDirectory) return [{ ...compileFile(path, options), file: path }];
  const entries = new CompilationCache(options).compileDirectory(path);
  if (entries.length === 0) {
    const suggestion = 'Add a .yaml file with "model" and "task", or specify a directory that contains one.';
    throwIfDiagnostics([
      { file: path, ...NO_POSITION, message: 'There is no agent file in this directory.', suggestion },
    ]);
  }
  throwIfDiagnostics([
    ...new Set(entries.flatMap(({ compilation }) => compilation.diagnostics)),
    ...findDuplicateNames(entries),
  ]);
  return entries.map((entry) => ({ ...toCompiledDefinition(entry), file: entry.file }));
}

/** Reports each of `entries` that has the name of an earlier one. */
export function findDuplicateNames(entries: FileCompilation[]): Diagnostic[] {
  return entries.flatMap(({ file, source, manifest }) => {
    const firstEntry = entries.find((otherEntry) => otherEntry.manifest?.name === manifest?.name);
    if (!manifest || firstEntry?.file === file) return [];
    const message = `Duplicate name "${manifest.name}": the ${firstEntry?.manifest?.kind} in ${firstEntry?.file} already uses it.`;
    return [{ ...source.findPosition(['name']), message, suggestion: 'Use a unique name.' }];
  });
}
