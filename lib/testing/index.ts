export { loadScript } from './load-script.ts';
export type * from './script.ts';
export { type ScriptedModel, type ScriptedModelOptions, startScriptedModel } from './server.ts';
