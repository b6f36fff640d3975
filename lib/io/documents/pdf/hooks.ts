import { AsyncLocalStorage } from 'node:async_hooks';
import { ExpansionBudget } from './expansion-budget.ts';

/** The hooks in PDF.js's classes are global, and each document that is being read has its own budget. */
export const activeBudget = new AsyncLocalStorage<ExpansionBudget>();

export function getBudget(): ExpansionBudget {
  return activeBudget.getStore() ?? new ExpansionBudget();
}

/** Returns the prototype of `instance`. Throws if one of `methods` is missing from it. */
export function getPrototype<T>(instance: T | undefined, ...methods: (keyof T)[]): T {
  const prototype: T | undefined = instance && Object.getPrototypeOf(instance);
  if (prototype && methods.every((method) => typeof prototype[method] === 'function')) return prototype;
  throw new Error(
    `this version of PDF.js does not define ${methods.join(' and ')}, which a resource limit hook requires`,
  );
}
