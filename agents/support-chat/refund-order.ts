import { findOrder, type OrderKey } from './orders.ts';

/** This sample makes no real refund. */
export function handler(key: OrderKey): object {
  return { state: 'refunded', totalUsd: findOrder(key).totalUsd };
}
