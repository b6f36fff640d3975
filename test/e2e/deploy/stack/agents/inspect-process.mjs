import { Socket } from 'node:net';

export function handler() {
  return { hasSocketGuard: Symbol.for('stepagent.loopbackOnly') in Socket.prototype };
}
