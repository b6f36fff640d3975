import { existsSync, mkdirSync, mkdtempDisposableSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import type { Asset } from '../../core/manifest/requirements.ts';
import type { CompiledDefinition, Manifest } from '../../core/manifest/workflow.ts';
import { stringifyJson } from '../../core/util/json.ts';
import type { DeployedDefinition } from '../../engine/services.ts';
import type { RunOrigin } from '../../runs/log/records.ts';
import { toTemplateScope } from '../../runs/log/run.ts';
import type { ScriptedModel } from '../../testing/index.ts';
import { ScriptServers } from './script-servers.ts';
import { createToolTrials } from './tool-trial.ts';

/** The definitions of one file: an agent, or a workflow followed by its agents. */
type DeploymentGroup = [DeployedDefinition<Manifest>, ...DeployedDefinition<Manifest>[]];

/** The agents and workflows that this process can run, each compiled from its file on first use. */
export class Deployments {
  readonly #assetsDirectory: string;
  readonly #groups = new Map<string, Promise<DeploymentGroup>>();
  readonly #scriptedModels = new Set<ScriptedModel>();
  readonly #scriptServers = new ScriptServers();

  constructor(assetsDirectory: string) {
    this.#assetsDirectory = assetsDirectory;
  }

  /** Returns the definition in `origin.file`, or its workflow agent or tool trial named `name`. */
  async get(origin: RunOrigin, name?: string): Promise<DeployedDefinition<Manifest>> {
    const key = buildOriginKey(origin);
    const group = await this.#groups
      .getOrInsertComputed(key, () => this.load(origin))
      .catch((error: unknown) => {
        this.#groups.delete(key);
        throw error;
      });
    const deployedDefinition = name
      ? [...group, ...createToolTrials(group[0])].find(({ manifest }) => manifest.name === name)
      : group[0];
    if (!deployedDefinition) throw new Error(`${origin.file} no longer defines or runs ${name}.`);
    return deployedDefinition;
  }

  /** Deploys `compiledDefinition` if it is provided, and otherwise compiles and deploys `origin.file`. */
  async load(origin: RunOrigin, compiledDefinition?: CompiledDefinition): Promise<DeploymentGroup> {
    const definition = compiledDefinition ?? (await import('../../compiler/index.ts')).compileFile(origin.file, origin);
    const models = new Map<string, ScriptedModel>();
    for (const { manifest } of origin.script ? listDefinitions(definition) : []) {
      const model = await this.#scriptServers.serveScript(
        buildOriginKey(origin),
        manifest.name,
        origin.script as string,
      );
      this.#scriptedModels.add(model);
      models.set(manifest.name, model);
    }
    this.set(origin, definition, (name) => models.get(name));
    return this.#groups.get(buildOriginKey(origin)) as Promise<DeploymentGroup>;
  }

  /** Replaces the definition of `origin` with `compiledDefinition`. `close` also closes its scripted models. */
  set(
    origin: RunOrigin,
    compiledDefinition: CompiledDefinition,
    findScriptedModel: (name: string) => ScriptedModel | undefined,
  ): DeployedDefinition<Manifest> {
    const group = listDefinitions(compiledDefinition).map(({ manifest, assets }): DeployedDefinition<Manifest> => {
      const scriptedModel = findScriptedModel(manifest.name);
      if (scriptedModel) this.#scriptedModels.add(scriptedModel);
      for (const asset of assets) this.#installAsset(asset);
      return {
        manifest,
        origin,
        getScriptedUrl:
          scriptedModel && ((run, tool) => scriptedModel.urlFor({ scope: toTemplateScope(run.created), tool })),
      };
    }) as DeploymentGroup;
    this.#groups.set(buildOriginKey(origin), Promise.resolve(group));
    return group[0];
  }

  async close(): Promise<void> {
    await Promise.all([...this.#scriptedModels].map((model) => model.close()));
  }

  #installAsset(asset: Asset): void {
    const directory = join(this.#assetsDirectory, asset.hash);
    if (existsSync(directory)) return;
    mkdirSync(this.#assetsDirectory, { recursive: true });
    using temporaryDirectory = mkdtempDisposableSync(`${directory}.`);
    try {
      asset.writeTo(temporaryDirectory.path, 'local');
      renameSync(temporaryDirectory.path, directory);
    } catch (error) {
      // Another process may have installed the same files first.
      if (!existsSync(directory)) throw error;
    }
  }
}

function buildOriginKey({ file, model, script, stage }: RunOrigin): string {
  return stringifyJson([file, model, script, stage]);
}

function listDefinitions(compiledDefinition: CompiledDefinition): CompiledDefinition[] {
  return 'agents' in compiledDefinition ? [compiledDefinition, ...compiledDefinition.agents] : [compiledDefinition];
}
