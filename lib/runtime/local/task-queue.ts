const CHECK_INTERVAL_MS = 100;
/** Below this event loop utilization, the active tasks are mostly waiting for models and tools. */
const SATURATED_UTILIZATION = 0.8;

/**
 * Delays tasks beyond `concurrency` while the event loop is saturated. Starting them would not increase throughput, and
 * every task would hold its memory for longer. Tasks that only wait do not limit the others.
 */
export class TaskQueue {
  readonly #concurrency: number;
  readonly #startCallbacks: (() => void)[] = [];
  #activeCount = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(concurrency: number) {
    this.#concurrency = concurrency;
  }

  async runTask<T>(task: () => Promise<T>): Promise<T> {
    if (this.#activeCount < this.#concurrency) this.#activeCount++;
    else {
      await new Promise<void>((resolve) => {
        this.#startCallbacks.push(resolve);
        this.#scheduleCheck();
      });
    }
    try {
      return await task();
    } finally {
      this.#activeCount--;
      if (this.#activeCount < this.#concurrency) this.#startTasks(1);
    }
  }

  #scheduleCheck(): void {
    if (this.#timer) return;
    const hasQueuedTasks = this.#startCallbacks.length > 0;
    limitHeapGrowth(hasQueuedTasks);
    if (!hasQueuedTasks) return;
    const initialUtilization = performance.eventLoopUtilization();
    this.#timer = setTimeout(() => {
      this.#timer = undefined;
      const { utilization } = performance.eventLoopUtilization(initialUtilization);
      // One task starts even under saturation, so that the queue advances whatever the active tasks wait for.
      this.#startTasks(utilization < SATURATED_UTILIZATION ? this.#concurrency : 1);
      this.#scheduleCheck();
    }, CHECK_INTERVAL_MS);
  }

  #startTasks(maxCount: number): void {
    for (const startTask of this.#startCallbacks.splice(0, maxCount)) {
      this.#activeCount++;
      startTask();
    }
  }
}

/**
 * Under sustained load, V8 lets the heap grow to four times its live size between full collections. The default is
 * restored afterwards, because V8 rejects a code cache that was created with other flags.
 */
function limitHeapGrowth(isLimited: boolean): void {
  process.getBuiltinModule('node:v8').setFlagsFromString(`--heap-growing-percent=${isLimited ? 50 : 0}`);
}
