import { handleWaitState } from '../lib/engine/approvals/wait.ts';
import { createStateHandler } from './shared/handler.ts';

export const handler = createStateHandler(handleWaitState);
