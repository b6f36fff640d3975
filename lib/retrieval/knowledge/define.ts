import { existsSync } from 'node:fs';
import Type, { type Static } from 'typebox';
import type { CompileContext } from '../../core/manifest/compile-context.ts';
import { type JsonObject, parseJson, stringifyJson } from '../../core/util/json.ts';
import { compileEmbeddings, embeddingsSchema, type ProjectDefaults } from '../../models/embeddings/define.ts';
import { createIndexAsset } from './asset.ts';
import type { Datasource } from './datasource.ts';
import { type DocumentCollection, resolveCollection } from './index-file.ts';

/** Limits inline `text` so that the first search can embed all of its passages. */
const MAX_TEXT_CHARS = 80_000;
const DATASOURCE_NAME_PATTERN = /^[\w-]{1,57}$/;
const KNOWLEDGE_BASE_PATTERN = /^(?:arn:aws[\w-]*:bedrock:(?<region>[\w-]+):\d{12}:knowledge-base\/)?[A-Za-z\d]{10}$/;

const datasourceSchema = Type.Object(
  {
    path: Type.Optional(Type.String({ minLength: 1 })),
    text: Type.Optional(Type.String()),
    knowledgeBase: Type.Optional(Type.String()),
    description: Type.Optional(Type.String()),
    embeddings: Type.Optional(embeddingsSchema),
  },
  { description: 'Specify { path: ./directory }, { text: … } or { knowledgeBase: <id> }.' },
);

export const knowledgeSchema = Type.Record(Type.String(), datasourceSchema, {
  description: 'Specify a map from name to datasource, such as knowledge: { runbooks: { path: ./runbooks } }.',
});

type DatasourceDefinition = Static<typeof datasourceSchema>;

export function compileKnowledge(
  definitions: Static<typeof knowledgeSchema>,
  context: CompileContext,
  defaults: ProjectDefaults,
): { tools: JsonObject } {
  const tools = Object.entries(definitions).flatMap(([name, definition]) => {
    const config = compileDatasource(name, definition, context.getChild(name), defaults);
    return config ? [[`search_${name}`, { type: 'knowledge', description: definition.description, config }]] : [];
  });
  return { tools: parseJson(stringifyJson(Object.fromEntries(tools))) };
}

function compileDatasource(
  name: string,
  definition: DatasourceDefinition,
  context: CompileContext,
  defaults: ProjectDefaults,
): Datasource | undefined {
  const { path, text, knowledgeBase } = definition;
  if (!DATASOURCE_NAME_PATTERN.test(name)) {
    context.reportDiagnostic(`"${name}" is not a valid datasource name.`, 'Use at most 57 letters, digits, _ and -.');
    return undefined;
  }
  if ([path, text, knowledgeBase].filter((source) => source !== undefined).length !== 1) {
    context.reportDiagnostic(
      `The datasource "${name}" must have exactly one source.`,
      'Specify one of path, text and knowledgeBase.',
    );
    return undefined;
  }
  if (knowledgeBase !== undefined) return { name, ...compileKnowledgeBase(knowledgeBase.trim(), definition, context) };
  if (text !== undefined) {
    checkText(text, context.getChild('text'));
    return {
      name,
      text,
      embeddings: compileEmbeddings(definition.embeddings, context.getChild('embeddings'), defaults),
    };
  }
  const collection = compileCollection(definition, context, defaults);
  const asset = collection && createIndexAsset(collection, context.getChild('path'));
  return asset && { name, asset: context.addAsset(asset), embeddings: collection.embeddings };
}

/**
 * Resolves the document root and the index path, without reading the index.
 * Returns undefined if `path` is omitted or does not exist.
 */
export function compileCollection(
  { path, embeddings }: DatasourceDefinition,
  context: CompileContext,
  defaults: ProjectDefaults,
): DocumentCollection | undefined {
  if (path === undefined) return undefined;
  const model = compileEmbeddings(embeddings, context.getChild('embeddings'), defaults);
  const collection = resolveCollection(context.directory, path, model);
  if (existsSync(collection.root)) return collection;
  context
    .getChild('path')
    .reportDiagnostic(
      `The path ${collection.root} does not exist.`,
      'Specify a path relative to the directory of this definition.',
    );
  return undefined;
}

function checkText(text: string, context: CompileContext): void {
  if (!text.trim()) context.reportDiagnostic('"text" is blank.', 'Set "text" to the content to search.');
  if (text.length > MAX_TEXT_CHARS) {
    context.reportDiagnostic(
      `"text" has ${text.length} characters, which exceeds the limit of ${MAX_TEXT_CHARS}.`,
      'Move the text to a file, and specify "path".',
    );
  }
}

function compileKnowledgeBase(
  knowledgeBase: string,
  { embeddings }: DatasourceDefinition,
  context: CompileContext,
): { knowledgeBase: string; region?: string } {
  const match = KNOWLEDGE_BASE_PATTERN.exec(knowledgeBase);
  if (!match) {
    context
      .getChild('knowledgeBase')
      .reportDiagnostic(
        `"${knowledgeBase}" is not a valid knowledge base id.`,
        'Specify its ten-character id, or its ARN.',
      );
  }
  if (embeddings !== undefined) {
    context
      .getChild('embeddings')
      .reportDiagnostic(
        '"embeddings" does not apply to "knowledgeBase", which defines its own embedding model.',
        'Remove "embeddings".',
      );
  }
  return { knowledgeBase, region: match?.groups?.region };
}
