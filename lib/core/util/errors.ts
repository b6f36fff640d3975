/**
 * The base class of every error that Stepagent defines. Code that cannot import a subclass, because that would enlarge
 * its bundle, compares `code`. A `code` never changes, whereas `name` and `message` may.
 */
export abstract class StepagentError extends Error {
  /** Declared by each subclass, since the bundler renames classes. */
  abstract override readonly name: string;
  abstract readonly code: string;
}

/** The `code` of `error`, if it is a {@link StepagentError}. */
export function getErrorCode(error: unknown): string | undefined {
  return error instanceof StepagentError ? error.code : undefined;
}
