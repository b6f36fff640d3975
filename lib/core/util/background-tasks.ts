/** Tracks promises that no caller awaits, so that the process can finish them before it exits or is frozen. */
export class BackgroundTasks {
  readonly #tasks = new Set<Promise<unknown>>();

  /** `task` must report its own errors. */
  addTask(task: Promise<unknown>): void {
    const settlement: Promise<unknown> = Promise.allSettled([task]).then(() => this.#tasks.delete(settlement));
    this.#tasks.add(settlement);
  }

  /** Also waits for the tasks that are added in the meantime. */
  async waitForTasks(): Promise<void> {
    while (this.#tasks.size > 0) await Promise.all(this.#tasks);
  }
}
