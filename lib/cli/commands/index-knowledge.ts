import { dirname, relative } from 'node:path';
import { Type } from 'typebox';
import { Compilation } from '../../compiler/context.ts';
import { throwIfDiagnostics } from '../../compiler/diagnostics.ts';
import { readSource } from '../../compiler/parse/source.ts';
import { readProjectDefaults } from '../../compiler/project.ts';
import { checkKeys } from '../../compiler/shape.ts';
import { prefixSecretNames } from '../../compiler/stages/apply-stage.ts';
import { readStage } from '../../compiler/stages/stage.ts';
import { addUsage, NO_USAGE } from '../../core/messages/usage.ts';
import { isObject } from '../../core/util/json.ts';
import { formatNameList } from '../../retrieval/knowledge/asset.ts';
import { buildIndex } from '../../retrieval/knowledge/build.ts';
import { compileCollection, knowledgeSchema } from '../../retrieval/knowledge/define.ts';
import type { DocumentCollection } from '../../retrieval/knowledge/index-file.ts';
import { createEnvironmentSecretReader, type Environment } from '../../runtime/local/secrets.ts';
import { EXIT_CODES, UsageError } from '../exit.ts';
import { printStderr, printStdout } from '../output/terminal.ts';
import { formatUsd } from '../output/usage.ts';
import { resolvePathArgument } from '../paths.ts';
import type { StageOptions } from '../stage.ts';

export async function indexKnowledge(
  env: Environment,
  fileArgument: string,
  { stage }: StageOptions = {},
): Promise<number> {
  const file = resolvePathArgument(fileArgument);
  const collections = readCollections(file, stage);
  if (collections.length === 0) printStdout(`${file} has no datasource with a path, so there is nothing to index.`);
  let isComplete = true;
  for (const [name, collection] of collections)
    isComplete = (await indexCollection(env, name, collection)) && isComplete;
  return isComplete ? EXIT_CODES.ok : EXIT_CODES.failed;
}

/** Compiles only the `knowledge` key, since the rest of `file` cannot compile until its index is built. */
function readCollections(file: string, stage: string | undefined): [name: string, DocumentCollection][] {
  const compilation = new Compilation(dirname(file), readStage(dirname(file), stage));
  const source = compilation.addSource(readSource(file));
  throwIfDiagnostics(source.diagnostics);
  const knowledge = isObject(source.value) && source.value.knowledge;
  if (!knowledge) throw new UsageError(`${file} has no "knowledge" key. Specify an agent file that has one.`);

  const context = compilation.createContext(source, { names: [] });
  const { validFields } = checkKeys(Type.Object({ knowledge: knowledgeSchema }), { knowledge }, context);
  const defaults = readProjectDefaults(context.directory);
  const collections = Object.entries(validFields.knowledge ?? {}).flatMap(
    ([name, definition]): [string, DocumentCollection][] => {
      const collection = compileCollection(definition, context.getChild('knowledge', name), defaults);
      if (!collection) return [];
      return [
        [name, { ...collection, ...prefixSecretNames({ embeddings: collection.embeddings }, compilation.stage) }],
      ];
    },
  );
  throwIfDiagnostics(compilation.diagnostics);
  return collections;
}

/** Returns false if a document was unreadable, or if `collection` has no documents. */
async function indexCollection(env: Environment, name: string, collection: DocumentCollection): Promise<boolean> {
  let usage = NO_USAGE;
  const { passageCount, readCount, unchangedCount, removedCount, skippedFiles, unreadableFiles } = await buildIndex(
    collection,
    {
      getSecret: createEnvironmentSecretReader(env),
      recordUsage(callUsage) {
        usage = addUsage(usage, callUsage);
      },
    },
  );
  if (skippedFiles.length > 0)
    printStderr(['yellow', 'skipped'], ` ${formatNameList(skippedFiles)}`, ['dim', '  empty, or not documents']);
  for (const { message } of unreadableFiles) printStderr(['red', message]);
  if (passageCount + unreadableFiles.length === 0) printStderr(['red', `There is no document in ${collection.root}.`]);

  const isComplete = passageCount > 0 && unreadableFiles.length === 0;
  const costText = usage.inputTokens > 0 ? `; embedded ${usage.inputTokens} tokens, ${formatUsd(usage.costUsd)}` : '';
  printStdout(
    isComplete ? ['green', 'indexed'] : ['red', 'incomplete'],
    ` ${name}: ${readCount} read, ${unchangedCount} unchanged, ${removedCount} removed; ${passageCount} passages${costText}`,
    ['dim', `  ${relative('.', collection.indexFile)}`],
  );
  return isComplete;
}
