import { getChildValue } from '../../core/util/child-value.ts';
import type { Json } from '../../core/util/json.ts';
import type { ButtonAction, ButtonValue } from '../../engine/approvals/notifiers/slack/buttons.ts';
import { parseBody } from '../request.ts';

/** A click on one of the buttons of an approval message. */
export interface ButtonClick {
  action: ButtonAction;
  button: ButtonValue;
  userId: string;
  userName?: string;
  /** With `ts`, identifies the message. */
  channel?: string;
  ts?: string;
  /** Accepts a response to the user, or a replacement for the message. It is a credential. */
  responseUrl?: string;
}

/** Parses the form that Slack posts for a `block_actions` interaction. Returns undefined for any other body. */
export function parseButtonClick(body: Buffer): ButtonClick | undefined {
  const payload = tryParseJson(new URLSearchParams(body.toString()).get('payload'));
  const actions = getChildValue(payload, 'actions');
  const firstAction = Array.isArray(actions) ? actions[0] : undefined;
  const action = findString(firstAction, 'action_id');
  const userId = findString(payload, 'user', 'id');
  if (findString(payload, 'type') !== 'block_actions' || (action !== 'approve' && action !== 'deny')) return undefined;
  const value = tryParseJson(findString(firstAction, 'value'));
  const [agent, runId, targetId, approvalId, signature] = ['agent', 'runId', 'targetId', 'approvalId', 'signature'].map(
    (key) => findString(value, key),
  );
  if (!userId || !agent || !runId || !targetId || !approvalId || !signature) return undefined;
  return {
    action,
    button: { agent, runId, targetId, approvalId, signature },
    userId,
    userName: findString(payload, 'user', 'username') ?? findString(payload, 'user', 'name'),
    channel: findString(payload, 'container', 'channel_id'),
    ts: findString(payload, 'container', 'message_ts'),
    responseUrl: findString(payload, 'response_url'),
  };
}

function tryParseJson(text: string | null | undefined): Json {
  try {
    return parseBody(Buffer.from(text ?? 'null'));
  } catch {
    return null;
  }
}

function findString(root: Json | undefined, ...path: string[]): string | undefined {
  const value = path.reduce((parent, key) => getChildValue(parent ?? null, key), root);
  return typeof value === 'string' ? value : undefined;
}
