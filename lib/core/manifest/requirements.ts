/** A Secrets Manager secret on AWS. Locally, an upper-case environment variable: `abuse-key` is `ABUSE_KEY`. */
export interface SecretRef {
  secret: string;
}

/**
 * A resource or permission that a tool or a model requires from its runtime. The constructs and the local runtime
 * provision these, and do not depend on tool types or providers.
 */
export type ResourceRequirement = IamRequirement | SecretRequirement | FunctionRequirement | AssetRequirement;

export interface IamRequirement {
  kind: 'iam';
  actions: string[];
  /** ARNs, in which `${AWS::Partition}`, `${AWS::Region}` and `${AWS::AccountId}` resolve to the stack's values. */
  resources: string[];
}

export interface SecretRequirement {
  kind: 'secret';
  name: string;
  /** Set if the secret verifies inbound requests, so that the HTTP API reads it and the agent's functions do not. */
  isInbound?: boolean;
}

/** Files that the tool reads at run time. */
export interface AssetRequirement {
  kind: 'asset';
  /** The hash of the {@link Asset}. */
  asset: string;
}

/** Code that runs in its own function and role (locally, a child process), without access to the run log. */
export interface FunctionRequirement {
  kind: 'function';
  /** Unique within the agent; letters, digits, `_` and `-`. */
  id: string;
  runtime: 'node' | 'python';
  /** The hash of the {@link Asset} that contains its code. */
  asset: string;
  /** In Lambda's format: `<file without extension>.<export>`. */
  handler: string;
  timeoutMs: number;
  memoryMb: number;
  permissions: IamRequirement[];
  /** The ARN of the role that the function assumes, with `*` for an account ID that is a reference. */
  assumedRole?: string;
}

/** Files that are deployed with a manifest. */
export interface Asset {
  /** Changes whenever the content of the files changes. */
  hash: string;
  /** Writes to the empty `outputDirectory`. `target` selects native dependencies, since Lambda is Linux on arm64. */
  writeTo(outputDirectory: string, target: 'local' | 'lambda'): void;
}
