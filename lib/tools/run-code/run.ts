import { extname } from 'node:path';
import { type Json, parseJson } from '../../core/util/json.ts';
import { truncateText } from '../../core/util/text.ts';
import { getEarlierCall } from '../results/earlier-call.ts';
import { detectStructure } from '../results/structure.ts';
import { type CallContext, MAX_RESULT_BYTES, ToolError, type ToolRunner } from '../tool-runner.ts';
import { runCodeInSandbox, type SandboxLimits } from './sandbox.ts';

const MAX_LOG_CHARS = 100_000;
const LOG_CHARS_IN_ERROR = 1000;
const MAX_FILES = 10;
const MAX_FILE_BYTES = 5 * 1024 * 1024;

const MEDIA_TYPES: Record<string, string> = {
  '.svg': 'image/svg+xml',
  '.csv': 'text/csv',
  '.json': 'application/json',
  '.md': 'text/markdown',
  '.html': 'text/html',
  '.txt': 'text/plain',
};

type NewFile = Parameters<CallContext['saveFile']>[0];

export const runner: ToolRunner<SandboxLimits> = {
  async run(limits, args, context) {
    const code = String(args.code);
    const results = await loadReferencedResults(code, context);
    const files = new Map<string, NewFile>();
    let log = '';

    context.signal.throwIfAborted();
    const outcome = await runCodeInSandbox(code, limits, {
      getInput: () => context.scope.input ?? null,
      log: (line) => {
        if (log.length <= MAX_LOG_CHARS) log += `${line.slice(0, MAX_LOG_CHARS)}\n`;
      },
      readResult: (id) => {
        const result = results.get(getEarlierCall(id, context).id);
        if (result === undefined) throw new Error(`Pass the id as a string literal: readResult("${id}").`);
        return result;
      },
      saveFile: (name, text) => {
        if (files.size === MAX_FILES && !files.has(name)) throw new Error(`Save at most ${MAX_FILES} files.`);
        files.set(name, createFile(name, text));
      },
    });
    if ('error' in outcome) {
      throw new ToolError(outcome.error + (log && `\nconsole: ${truncateText(log.trimEnd(), LOG_CHARS_IN_ERROR)}`));
    }
    if (Buffer.byteLength(outcome.json) > MAX_RESULT_BYTES)
      throw new ToolError(`The return value is too large: the limit is ${MAX_RESULT_BYTES} bytes.`);

    const savedFiles = await Promise.all([...files.values()].map((file) => context.saveFile(file)));
    return {
      value: parseJson(outcome.json),
      ...(log && { console: truncateText(log.trimEnd(), MAX_LOG_CHARS) }),
      ...(savedFiles.length > 0 && { files: savedFiles }),
    };
  },
};

/** Host calls are synchronous, so the results whose ids appear in `code` are loaded before it starts. */
async function loadReferencedResults(code: string, context: CallContext): Promise<Map<string, Json>> {
  const words = new Set(code.match(/\w+/g));
  const results = new Map<string, Json>();
  for (const call of context.listEarlierCalls().filter(({ id }) => words.has(id))) {
    const output = await call.readOutput();
    const structure = detectStructure(output);
    results.set(call.id, structure?.invalidLineNumbers.length === 0 ? structure.data : output);
  }
  return results;
}

function createFile(name: string, text: string): NewFile {
  const mediaType = MEDIA_TYPES[extname(name).toLowerCase()];
  if (!mediaType || !/^[\p{L}\p{N}_][\p{L}\p{N}_ .-]{0,99}$/u.test(name)) {
    throw new Error(
      `Invalid file name: expected a base name, with no directory, that ends in one of ${Object.keys(MEDIA_TYPES).join(' ')}`,
    );
  }
  if (Buffer.byteLength(text) > MAX_FILE_BYTES) throw new Error(`A file may contain at most ${MAX_FILE_BYTES} bytes.`);
  return { name, mediaType, bytes: Buffer.from(text) };
}
