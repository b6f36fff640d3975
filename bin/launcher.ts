#!/usr/bin/env node
import { enableCompileCache } from 'node:module';
import { join } from 'node:path';
import { runCachedScript } from '../lib/cli/code-cache.ts';

/** The build defines this as the file name of its bundle of `stepagent.ts`. */
declare const BUNDLE_NAME: string;

const args = process.argv.slice(2);
const hasCommand = args.some((arg) => !arg.startsWith('-'));
// After an option, `--help` could be that option's value.
const isHelpRequest = /^(-h|--help)$/.test(args.at(-1) ?? '') && !args.at(-2)?.startsWith('-');

enableCompileCache();
if (hasCommand && !isHelpRequest) runCachedScript(join(import.meta.dirname, BUNDLE_NAME), args[0] ?? '');
// The build omits the command handlers from this copy of the program, so it loads faster than the whole bundle.
else await import('./stepagent.ts');
