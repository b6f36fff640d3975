import type { Json } from '../util/json.ts';

/** Allows a query to make several passes over the largest tool result. */
const MAX_ALLOCATED_MB = 200;
const TIMEOUT_SECONDS = 5;
const STEPS_BETWEEN_CLOCK_READS = 256;
/** The size that is charged for each element of a list or an object. */
const SLOT_BYTES = 8;

/**
 * Limits the time and memory of one evaluation. Models write queries too, and `[@, @] | [@, @] | …` doubles at every
 * step.
 */
export class EvaluationBudget {
  readonly #deadlineMs = performance.now() + TIMEOUT_SECONDS * 1000;
  #remainingBytes = MAX_ALLOCATED_MB * 2 ** 20;
  #stepCount = 0;

  countStep(): void {
    if (++this.#stepCount % STEPS_BETWEEN_CLOCK_READS > 0 || performance.now() < this.#deadlineMs) return;
    throw new Error(`it takes more than ${TIMEOUT_SECONDS} seconds, which is the limit for one expression`);
  }

  /** Charges the size of `value`. A shared part is charged for each occurrence, as it is when serialized. */
  chargeValue(value: Json | undefined): void {
    this.#consumeBudget(SLOT_BYTES + (typeof value === 'string' ? value.length : 0));
    if (typeof value !== 'object' || value === null) return;
    if (Array.isArray(value)) {
      for (const item of value) this.chargeValue(item);
      return;
    }
    for (const key of Object.keys(value)) {
      this.#consumeBudget(key.length);
      this.chargeValue(value[key]);
    }
  }

  /** Charges `SLOT_BYTES` per character, since the library splits text into a list to count, slice or reverse it. */
  reserveCharacters(characterCount: number): void {
    this.#consumeBudget(Math.max(0, characterCount) * SLOT_BYTES);
  }

  #consumeBudget(bytes: number): void {
    this.#remainingBytes -= bytes;
    if (this.#remainingBytes < 0)
      throw new Error(`it allocates more than ${MAX_ALLOCATED_MB} MB, which is the limit for one expression`);
  }
}
