/** Stores content that is too large for the table: in S3 on AWS, and in a directory locally. */
export interface BlobStore {
  put(key: string, content: string | Uint8Array): Promise<void>;
  get(key: string): Promise<Buffer>;
  /** `prefix` is a full key, or a directory prefix with its trailing slash. */
  deleteAll(prefix: string): Promise<void>;
}
