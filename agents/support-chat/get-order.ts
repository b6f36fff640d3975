export { findOrder as handler } from './orders.ts';
