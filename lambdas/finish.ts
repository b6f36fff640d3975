import { finalizeWorkflowRun } from '../lib/engine/workflow/finish.ts';
import { createStateHandler } from './shared/handler.ts';

export const handler = createStateHandler(finalizeWorkflowRun);
