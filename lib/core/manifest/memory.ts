import type { ModelConfig } from './model.ts';
import type { ResourceRequirement } from './requirements.ts';
import type { TextTemplate } from './template.ts';

/** The configuration of an embedding model. */
export interface EmbeddingConfig {
  model: ModelConfig;
  /** Unset for a model with a fixed number of dimensions. */
  dimensions?: number;
  /** Vectors can be compared only if their tags are equal. */
  tag: string;
}

export interface LongTermMemory {
  embeddings?: EmbeddingConfig;
  /** Partitions memories, for example by user. */
  scope?: TextTemplate;
  /** All callers share each scope. */
  acrossCallers?: boolean;
  /** Defaults to the run's `retentionMs`. */
  retentionMs?: number;
  /** The resource requirements for saving an ended run as a memory, and for `memory_tool`. */
  needs: ResourceRequirement[];
}
