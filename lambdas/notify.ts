import { updateSlackMessages } from '../lib/engine/approvals/notifiers/slack/update.ts';
import { createStateHandler } from './shared/handler.ts';

export const handler = createStateHandler(updateSlackMessages);
