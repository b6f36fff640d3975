export const MINUTE_MS = 60_000;
export const waitForever = () => new Promise(() => {});

/** Returns a generator of numbers in [0, 1) that depend only on `seed`. */
export function createSeededRandom(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) | 0;
    return (Math.imul(state ^ (state >>> 15), 0x85ebca6b) >>> 0) / 2 ** 32;
  };
}

/** A virtual clock. One timer fires at a time, and all resulting promises settle before the next. */
export class Clock {
  startedAt = Date.UTC(2030, 0, 1, 6);
  now = this.startedAt;
  /** Sorted by `dueAt`, descending. */
  #timers = [];

  setTimer(delayMs, callback) {
    const timer = { dueAt: this.now + Math.ceil(delayMs), callback };
    this.#timers.splice(this.#timers.findLastIndex(({ dueAt }) => dueAt > timer.dueAt) + 1, 0, timer);
    return timer;
  }

  clearTimer(timer) {
    if (timer) timer.isCancelled = true;
    this.#timers = this.#timers.filter((otherTimer) => otherTimer !== timer);
  }

  sleep(delayMs) {
    return new Promise((resolve) => this.setTimer(delayMs, resolve));
  }

  get pendingCount() {
    return this.#timers.length;
  }

  async runUntil(isDone) {
    for (;;) {
      await new Promise(setImmediate);
      if (isDone() || this.pendingCount === 0) return;
      const { dueAt, callback } = this.#timers.pop();
      this.now = dueAt;
      callback();
    }
  }

  /** Replaces the global timers. An interval awaits its callback, so a killed function's interval stops. */
  install() {
    Date.now = () => this.now;
    globalThis.setTimeout = (callback, delayMs) => this.setTimer(delayMs, callback);
    globalThis.clearTimeout = (timer) => this.clearTimer(timer);
    globalThis.setInterval = (callback, delayMs) => {
      const interval = {};
      const onTick = () => interval.isCancelled || callback().then(() => this.setTimer(delayMs, onTick));
      this.setTimer(delayMs, onTick);
      return interval;
    };
    globalThis.clearInterval = globalThis.clearTimeout;
  }
}
