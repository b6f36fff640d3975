import { createHmac } from 'node:crypto';
import { startHttpServer } from './server.ts';

export const CHANNEL = 'C0APPROVALS';
export const APPROVER = { id: 'U0APPROVER', username: 'approver' };
export const SLACK_ENV = { SLACK_BOT: 'xoxb-test-token', SLACK_SIGNING: 'test-signing-secret' };

/** Slack does not document this limit. Its users report `msg_blocks_too_long` from about this size. */
const MAX_BLOCKS_CHARS = 13_000;
const RICH_TEXT_CONTAINERS = ['rich_text_section', 'rich_text_quote', 'rich_text_preformatted'];

const hasLength = (value, maxLength) => value?.length >= 1 && value.length <= maxLength;
const isPlainText = (object, maxLength) => object?.type === 'plain_text' && hasLength(object.text, maxLength);
const isButton = ({ type, text, action_id: actionId, value, style = 'primary' }) =>
  type === 'button' &&
  isPlainText(text, 75) &&
  hasLength(actionId, 255) &&
  hasLength(value, 2000) &&
  ['primary', 'danger'].includes(style);
const INLINE_RULES = {
  text: ({ text }) => hasLength(text, Infinity),
  link: ({ url }) => URL.canParse(url),
  date: ({ timestamp, format }) => Number.isInteger(timestamp) && hasLength(format, Infinity),
};
/** The Block Kit reference's rules. Any other block is rejected, so that a test cannot pass with an unchecked one. */
const BLOCK_RULES = {
  header: ({ text }) => isPlainText(text, 150),
  actions: ({ elements }) =>
    hasLength(elements, 25) &&
    elements.every(isButton) &&
    new Set(elements.map((button) => button.action_id)).size === elements.length,
  rich_text: ({ elements: containers }) =>
    containers.every(
      ({ type, elements }) =>
        RICH_TEXT_CONTAINERS.includes(type) && elements.every((element) => INLINE_RULES[element.type]?.(element)),
    ),
};

function findContentError({ text = '', blocks = [] }) {
  if (!text && blocks.length === 0) return 'no_text';
  if (text.length > 4000) return 'msg_too_long';
  if (blocks.length > 50 || !blocks.every((block) => BLOCK_RULES[block.type]?.(block))) return 'invalid_blocks';
  return JSON.stringify(blocks).length > MAX_BLOCKS_CHARS ? 'msg_blocks_too_long' : undefined;
}

export function signSlackRequest(body, secret, timestamp = Math.floor(Date.now() / 1000)) {
  return {
    'content-type': 'application/x-www-form-urlencoded',
    'x-slack-request-timestamp': String(timestamp),
    'x-slack-signature': `v0=${createHmac('sha256', secret).update(`v0:${timestamp}:${body}`).digest('hex')}`,
  };
}

/** Returns the text that the blocks of `message` display, without the buttons. */
export function getMessageText({ blocks }) {
  const readText = ({ type, text, elements = [] }) =>
    (text?.text ?? text ?? '') + elements.map(readText).join(type === 'rich_text' ? '\n' : '');
  return blocks
    .filter(({ type }) => type !== 'actions')
    .map(readText)
    .join('\n');
}

export const listButtons = ({ blocks }) => blocks.find(({ type }) => type === 'actions')?.elements ?? [];

/**
 * Starts a Slack workspace on loopback, with `chat.postMessage`, `chat.update` and response URLs. A test may set
 * `interceptCall(call, response)` to delay a call, or to respond to it by returning a body, or the ended `response`.
 */
export async function startSlack({ token = SLACK_ENV.SLACK_BOT, signingSecret = SLACK_ENV.SLACK_SIGNING } = {}) {
  const findMessage = (ts) => slack.messages.find((message) => message.ts === ts);
  const methods = {
    'chat.postMessage'({ channel, text, blocks }) {
      const ts = `1700000000.${String(slack.calls.length).padStart(6, '0')}`;
      slack.messages.push({ channel, ts, text, blocks });
      return { ok: true, channel, ts, message: { type: 'message', ts, text, blocks } };
    },
    'chat.update'({ channel, ts, text, blocks }) {
      const message = findMessage(ts);
      if (message?.channel !== channel) return { ok: false, error: 'message_not_found' };
      // Slack keeps the blocks of a message if an update omits them.
      Object.assign(message, { text, blocks: blocks ?? message.blocks });
      return { ok: true, channel, ts, text, message: { text } };
    },
  };
  function handleApiCall({ method, headers, parameters }) {
    if (!methods[method]) return { ok: false, error: 'unknown_method' };
    if (!headers.authorization) return { ok: false, error: 'not_authed' };
    if (headers.authorization !== `Bearer ${token}`) return { ok: false, error: 'invalid_auth' };
    if (!parameters.channel?.startsWith('C0')) return { ok: false, error: 'channel_not_found' };
    const content = { ...parameters, blocks: parameters.blocks && JSON.parse(parameters.blocks) };
    const error = findContentError(content);
    return error ? { ok: false, error } : methods[method](content);
  }
  function handleResponseUrlPost(ts, content, response) {
    if (findContentError(content)) return response.writeHead(400).end();
    if (content.replace_original) Object.assign(findMessage(ts), { text: content.text, blocks: content.blocks });
    else if (content.response_type === 'ephemeral') slack.ephemeralTexts.push(getMessageText(content));
    return { ok: true };
  }
  const server = await startHttpServer(async ({ url, headers, body }, response) => {
    const [, prefix, name] = url.split('/');
    if (prefix === 'actions') return handleResponseUrlPost(name, JSON.parse(body), response);
    const call = { method: name, headers, parameters: Object.fromEntries(new URLSearchParams(body)) };
    slack.calls.push(call);
    call.result = (await slack.interceptCall?.(call, response)) ?? handleApiCall(call);
    return call.result;
  });

  const slack = {
    messages: [],
    calls: [],
    ephemeralTexts: [],
    interceptCall: undefined,
    /** Returns the `notify.slack` settings for this workspace. */
    createTarget: (overrides) => ({
      channel: CHANNEL,
      token: { secret: 'slack-bot' },
      signingSecret: { secret: 'slack-signing' },
      approvers: [APPROVER.id],
      baseUrl: `${server.url}/api`,
      allowPrivate: true,
      ...overrides,
    }),
    /** Builds the request that Slack sends when `user` clicks the button `actionId` of `message`. */
    buildClick(message, actionId, { user = APPROVER, secret = signingSecret, timestamp, editValue = String } = {}) {
      const { text, value } = listButtons(message).find((button) => button.action_id === actionId);
      const payload = {
        type: 'block_actions',
        user,
        container: { type: 'message', channel_id: message.channel, message_ts: message.ts, is_ephemeral: false },
        response_url: `${server.url}/actions/${message.ts}`,
        actions: [{ type: 'button', action_id: actionId, text, value: editValue(value) }],
      };
      const body = new URLSearchParams({ payload: JSON.stringify(payload) }).toString();
      return { method: 'POST', headers: signSlackRequest(body, secret, timestamp), body };
    },
  };
  return slack;
}
