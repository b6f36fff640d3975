import type { Tool } from '../manifest/tool.ts';
import { describeProperties } from './declared.ts';

export type ToolSignature = Pick<Tool, 'argumentNames' | 'parameters'>;

/** Whether a tool sends the argument `name`. An open schema also accepts names that it does not declare. */
export function isArgumentSent({ argumentNames, parameters }: ToolSignature, name: string): boolean {
  return argumentNames?.includes(name) ?? describeProperties(parameters).acceptsName(name);
}

export function listDeclaredArguments({ argumentNames, parameters }: ToolSignature): string[] {
  return argumentNames ?? describeProperties(parameters).names;
}
