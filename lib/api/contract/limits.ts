const BYTES_PER_MIB = 1024 * 1024;

export const MAX_BODY_BYTES = BYTES_PER_MIB;
/** A file of this size still fits Lambda's 6 MB request limit after base64 encoding. */
export const MAX_DIRECT_FILE_BYTES = 4 * BYTES_PER_MIB;
/** A result above this size omits the arguments and results of its calls. */
export const MAX_RESULT_BYTES = 5 * BYTES_PER_MIB;
/** A page of alerts ends once it has reached this size. */
export const MAX_ALERT_PAGE_BYTES = 2 * BYTES_PER_MIB;
/** Maximum duration of a `?wait=` or a stream connection. Lambda keeps running after its client disconnects. */
export const MAX_WAIT_SECONDS = 120;
export const MAX_COMMENT_CHARS = 2000;
