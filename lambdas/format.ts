import { finalizeAgentRun } from '../lib/engine/agent/finalize.ts';
import { createStateHandler } from './shared/handler.ts';

export const handler = createStateHandler(finalizeAgentRun);
