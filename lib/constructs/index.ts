export type { AgentDefinition } from '../compiler/index.ts';
export { Agent, type AgentProps } from './agent.ts';
export { Agents, type AgentsProps } from './agents.ts';
export { Api, type ApiProps, type JwtAuth } from './api.ts';
export { Backend, type BackendProps } from './backend.ts';
export { Machine, type TaskProps } from './machine.ts';
export { Monitoring } from './monitoring.ts';
export { Triggers } from './triggers.ts';
