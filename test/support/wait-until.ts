import { setTimeout as delay } from 'node:timers/promises';

/** Retries `assertion` every 50 ms until it passes, for about 10 s. */
export async function waitUntil(assertion) {
  for (let remainingAttempts = 200; ; remainingAttempts--) {
    try {
      return await assertion();
    } catch (error) {
      if (remainingAttempts === 0) throw error;
      await delay(50);
    }
  }
}
