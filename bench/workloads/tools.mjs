// The workload of every competitor. Each tool is a GET on the same loopback service.
export const BEDROCK_MODEL = 'us.anthropic.claude-sonnet-5';
export const OPENAI_MODEL = 'gpt-5';
export const MAX_STEPS = 50;
export const SYSTEM_PROMPT = 'You investigate security alerts. Use the tools, and report only what their results show.';
export const PAGE_DESCRIPTION = 'The page to read, from 1';

/** The name of the only tool that returns large (200 KB) pages. */
export const LARGE_RESULT_TOOL_NAME = 'search_logs';

export const TOOL_DESCRIPTIONS = {
  [LARGE_RESULT_TOOL_NAME]: 'A page of the gateway access log, with every request and its outcome.',
  list_sign_ins: 'A page of recent sign-ins to the console and the VPN.',
  list_api_calls: 'A page of management API calls made in the account.',
  list_dns_queries: 'A page of DNS queries made by the affected host.',
  list_flows: 'A page of network flows to and from the affected host.',
  list_file_reads: 'A page of reads from sensitive buckets and shares.',
  list_role_changes: 'A page of changes to roles, groups and policies.',
  list_detections: 'A page of other detections on the same resources.',
};
