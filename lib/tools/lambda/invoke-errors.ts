/** Errors of Invoke that resolve within minutes, as when Lambda reactivates a function that was idle for 14 days. */
export const NOT_READY_ERRORS = [
  'ResourceNotReadyException',
  'ResourceConflictException',
  'CodeArtifactUserPendingException',
  'ENINotReadyException',
  'SnapStartNotReadyException',
];

/** Errors of Invoke that have a 5xx status, but indicate that the sandbox could not be created, so no code ran. */
export const SANDBOX_SETUP_ERROR_PATTERN =
  /^(KMS\w+|EC2\w+|ENILimitReached|SubnetIPAddressLimitReached|Invalid(SubnetID|SecurityGroupID|ZipFile|Runtime))Exception$/;
