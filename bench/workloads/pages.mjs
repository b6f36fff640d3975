import { createHash } from 'node:crypto';
import { LARGE_RESULT_TOOL_NAME } from './tools.mjs';

const REQUEST_PATHS = ['/login', '/api/orders', '/api/users/me', '/static/app.js', '/admin/export', '/health'];
const ACTIONS = ['DENY', 'ALLOW', 'ALLOW', 'ALLOW', 'ALLOW', 'ALLOW', 'ALLOW', 'ALLOW', 'ALLOW', 'COUNT'];

/** Pages are cached, so that generating a large one is not part of a timing. */
const pageCache = new Map();
const hashText = (text) => createHash('sha256').update(text).digest();

/** Returns a deterministic tool result, about `bytes` long as JSON. */
export function getPage(tool, page, bytes = tool === LARGE_RESULT_TOOL_NAME ? 200_000 : 2000) {
  const key = `${tool} ${page} ${bytes}`;
  if (!pageCache.has(key)) pageCache.set(key, createPage(tool, page, bytes));
  return pageCache.get(key);
}

function createPage(tool, page, bytes) {
  const events = [];
  for (let byteCount = 0; byteCount < bytes - 100; byteCount += JSON.stringify(events.at(-1)).length + 1) {
    events.push(createEvent(hashText(`${tool} ${page} ${events.length}`), events.length));
  }
  return { ticket: `T-${hashText(`${tool} ${page}`).readUInt16BE()}-${page}`, events };
}

function createEvent(digest, offsetSeconds) {
  return {
    request: `r-${digest.toString('hex', 0, 6)}`,
    user: `user-${digest[6]}`,
    time: new Date(Date.UTC(2026, 0, 1, 0, 0, offsetSeconds)).toISOString(),
    action: ACTIONS[digest[7] % ACTIONS.length],
    source: `10.${digest[8]}.${digest[9]}.${digest[10]}`,
    path: REQUEST_PATHS[digest[11] % REQUEST_PATHS.length],
  };
}

/** Creates `count` loop items of about `bytes` each. */
export function createItems(count, bytes) {
  return Array.from({ length: count }, (_, id) => ({
    id,
    body: ''.padEnd(bytes, `${hashText(`${id}`).toString('hex')} `),
  }));
}
