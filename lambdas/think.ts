import { handleModelStep } from '../lib/engine/agent/model-step.ts';
import { createStateHandler } from './shared/handler.ts';

export const handler = createStateHandler(handleModelStep);
