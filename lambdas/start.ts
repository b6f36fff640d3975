import { handleStartState } from '../lib/engine/agent/start.ts';
import { createStateHandler } from './shared/handler.ts';

export const handler = createStateHandler(handleStartState);
