import { handleWorkflowStep } from '../lib/engine/workflow/step.ts';
import { createStateHandler } from './shared/handler.ts';

export const handler = createStateHandler(handleWorkflowStep);
