import type { Json, JsonObject } from '../../core/util/json.ts';

// The request and response types between the runner and the tool's Lambda function.

/** The text encoding of blobs, in both requests and responses. */
export type BlobEncoding = 'base64' | 'utf8';

export type PaginationOptions = {
  inputToken: string;
  /** May be a path, such as `DistributionList.NextMarker`. */
  outputToken: string;
  maxPages: number;
};

export type PolicyStatement = { actions: string[]; resources: string[] };

export type TargetEvent = {
  region?: string;
  /** `statements` are the session policy, which restricts the role's own permissions. */
  role?: { arn: string; sessionName: string; statements: PolicyStatement[]; externalId?: string };
};

export type AwsEvent = TargetEvent & {
  action: string;
  input: JsonObject;
  encoding: BlobEncoding;
  paging?: PaginationOptions;
  limit?: number;
};

/** If `result` is incomplete, `more` contains the reason. */
export type AwsResult = { result: Json; more?: string };

/**
 * `failure` is the `code` of a `StepagentError`, or else `unknown`. The handler returns it instead of throwing, since
 * Lambda reports all thrown errors in the same way.
 */
export type AwsResponse = AwsResult | { failure: string; message: string };
