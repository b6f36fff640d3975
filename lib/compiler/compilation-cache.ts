import { existsSync } from 'node:fs';
import { dirname, join, parse, resolve } from 'node:path';
import type { CompiledAgent } from '../core/manifest/agent.ts';
import type { CompileContext } from '../core/manifest/compile-context.ts';
import type { CompiledDefinition, Manifest } from '../core/manifest/workflow.ts';
import { isObject } from '../core/util/json.ts';
import { suggestName } from '../core/util/suggest.ts';
import { compileManifest } from './agent/agent.ts';
import { Compilation } from './context.ts';
import { isPlainData, isWorkflow, listCandidateFiles } from './definition-files.ts';
import { DefinitionError } from './diagnostics.ts';
import { type ParsedSource, readSource } from './parse/source.ts';
import { applyStage } from './stages/apply-stage.ts';
import { readStage, type Stage } from './stages/stage.ts';
import { substituteVariables } from './stages/substitute-variables.ts';
import { compileWorkflow } from './workflow/workflow.ts';

export interface CompileOptions {
  /** Overrides the model of every agent. */
  model?: string;
  /** The name of a stage in `stepagent.yaml`. */
  stage?: string;
}

/** The result of compiling one definition file, which is partial if there are diagnostics. */
export interface FileCompilation {
  file: string;
  source: ParsedSource;
  compilation: Compilation;
  manifest?: Manifest;
  agents?: CompiledAgent[];
}

/** Compiles each file once, even if several workflows reference it. */
export class CompilationCache {
  readonly #options: CompileOptions;
  readonly #stages = new Map<string, Stage>();
  readonly #sources = new Map<string, ParsedSource>();
  readonly #entries = new Map<string, FileCompilation>();

  constructor(options: CompileOptions) {
    this.#options = options;
  }

  compileFile(file: string): FileCompilation {
    const entry = this.#entries.get(resolve(file)) ?? this.#compileUncachedFile(file);
    this.#entries.set(resolve(file), entry);
    return entry;
  }

  compileDirectory(directory: string): FileCompilation[] {
    const listEntries = (): FileCompilation[] => [...this.#entries.values()];
    const isReferenced = (file: string): boolean =>
      listEntries().some(
        (otherEntry) => otherEntry.file !== file && otherEntry.compilation.referencedFiles.has(resolve(file)),
      );
    for (const file of listCandidateFiles(directory)) {
      if (!isReferenced(file) && !isPlainData(this.#getSource(file))) this.compileFile(file);
    }
    return listEntries()
      .filter(({ file }) => !isReferenced(file))
      .sort((a, b) => (a.file < b.file ? -1 : 1));
  }

  #getSource(file: string): ParsedSource {
    const source = this.#sources.get(resolve(file)) ?? readSource(file);
    this.#sources.set(resolve(file), source);
    return source;
  }

  #getStage(directory: string): Stage {
    const stage = this.#stages.get(directory) ?? readStage(directory, this.#options.stage);
    this.#stages.set(directory, stage);
    return stage;
  }

  #compileUncachedFile(file: string): FileCompilation {
    const compilation = new Compilation(dirname(file), this.#getStage(dirname(file)));
    const source = compilation.addSource(this.#getSource(file));
    const defaultName = parse(file).name;
    if (!isWorkflow(source)) {
      return {
        file,
        source,
        compilation,
        manifest: compileManifest(source, compilation, { defaultName, model: this.#options.model }),
      };
    }
    const findAgent = (reference: string, context: CompileContext): CompiledAgent | undefined => {
      const agentFile = this.#findAgentFile(dirname(file), reference, context);
      const entry = agentFile === undefined ? undefined : this.compileFile(agentFile);
      const diagnostics = entry?.compilation.diagnostics ?? [];
      compilation.diagnostics.push(
        ...diagnostics.filter((diagnostic) => !compilation.diagnostics.includes(diagnostic)),
      );
      return entry && diagnostics.length === 0 ? (toCompiledDefinition(entry) as CompiledAgent) : undefined;
    };
    return { file, source, compilation, ...compileWorkflow(source, compilation, { defaultName, findAgent }) };
  }

  /** Returns the file of the agent `reference`, which is a path or the name of an agent in `directory`. */
  #findAgentFile(directory: string, reference: string, { reportDiagnostic }: CompileContext): string | undefined {
    const isPath = /\.(ya?ml|json)$/i.test(reference);
    const definitionFiles = isPath
      ? []
      : listCandidateFiles(directory).filter((file) => !isPlainData(this.#getSource(file)));
    const getDefinitionName = (file: string): string => {
      const source = this.#getSource(file);
      const value = substituteVariables(source, this.#getStage(directory)).value ?? source.value;
      return isObject(value) && typeof value.name === 'string' ? value.name : parse(file).name;
    };
    const file = isPath
      ? join(directory, reference)
      : definitionFiles.find((candidate) => getDefinitionName(candidate) === reference);
    if (file === undefined)
      reportDiagnostic(
        `There is no agent "${reference}" in this directory.`,
        suggestName(reference, definitionFiles.map(getDefinitionName)),
      );
    else if (!existsSync(file))
      reportDiagnostic(`There is no file ${file}.`, 'Specify a path relative to the directory of this workflow.');
    else if (isWorkflow(this.#getSource(file)))
      reportDiagnostic(`"${reference}" is a workflow, and a step can run only an agent.`, 'Copy its steps here.');
    else return file;
    return undefined;
  }
}

export function toCompiledDefinition({
  compilation,
  manifest,
  agents,
}: Omit<FileCompilation, 'file' | 'source'>): CompiledDefinition {
  if (!manifest || compilation.diagnostics.length > 0) throw new DefinitionError(compilation.diagnostics);
  // `applyStage` makes a JSON copy, which drops undefined properties, so that the manifest equals its stored form.
  return {
    manifest: applyStage(manifest, compilation.stage),
    assets: [...compilation.assets.values()],
    ...(agents && { agents }),
  } as CompiledDefinition;
}
