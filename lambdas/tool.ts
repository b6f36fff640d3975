import { handleToolState } from '../lib/engine/tool-calls/claim-and-run.ts';
import { createStateHandler } from './shared/handler.ts';

export const handler = createStateHandler(handleToolState);
