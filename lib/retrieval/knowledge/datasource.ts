import type { EmbeddingConfig } from '../../core/manifest/memory.ts';

/** One result of a knowledge search. */
export type Passage = {
  title: string;
  /** The file's path relative to its datasource, or a URL. */
  location?: string;
  /** The heading that precedes the passage, or the column names of its table. */
  section?: string;
  text: string;
};

/** A compiled datasource. */
export type Datasource = { name: string; embeddings?: EmbeddingConfig } & (
  | { asset: string }
  | { text: string }
  | { knowledgeBase: string; region?: string }
);
