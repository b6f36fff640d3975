// The source modules that the benchmark imports. They are bundled at startup, so that later edits cannot affect a run.
export { StateMachine } from 'aws-local-stepfunctions';
export { compileAgent, compileFile, readDataFile } from '../../lib/compiler/index.ts';
export { INDEX_SORT_KEY, INDEXES, TABLE_KEYS } from '../../lib/io/storage/layout.ts';
export { buildFunctionName } from '../../lib/runtime/aws/functions.ts';
export { MANIFESTS_FILE } from '../../lib/runtime/aws/settings.ts';
export { getBlockText } from '../../lib/testing/conversation.ts';
export { computePrefixes } from '../../lib/testing/prefixes.ts';
export { PromptCache } from '../../lib/testing/prompt-cache.ts';
export { bedrockProtocol } from '../../lib/testing/protocols/bedrock.ts';
export { responsesProtocol } from '../../lib/testing/protocols/responses.ts';
export { compileReplies } from '../../lib/testing/replies.ts';
export { readFinding, splitFindings } from '../../lib/triggers/finding.ts';
export { buildStateMachine } from '../../statemachines/index.ts';
export { StepFunctions } from '../../test/simulation/step-functions.ts';
