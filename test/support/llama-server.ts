import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { getInstalledPath as getToolPath } from './installed-tool.ts';
import { startServerProcess } from './server-process.ts';

const DEFAULT_CHAT_MODEL = 'HuggingFaceTB/SmolLM2-135M-Instruct';
const CHAT_MODEL = process.env.TEST_CHAT_MODEL ?? DEFAULT_CHAT_MODEL;
export const EMBEDDING_MODEL = 'sentence-transformers/all-MiniLM-L6-v2';
export const CONTEXT_WINDOW = 4096;

/** Threads busy-wait for each other, so more than one is slower when other processes use the cores. */
const THREAD_COUNT = process.env.TEST_MODEL_THREADS ?? '1';

/** A path that scripts/install-model.sh creates in the user's cache directory. */
export const getInstalledPath = (...segments) => getToolPath(join(...segments), 'install-model.sh');

export function getModelPath(model = CHAT_MODEL) {
  return model.endsWith('.gguf') ? model : getInstalledPath('gguf', model, 'model.gguf');
}

/** Serves the chat model over Chat Completions, Responses and Messages, with greedy decoding. */
export function startChatServer({ contextWindow = CONTEXT_WINDOW } = {}) {
  const templatePath = fileURLToPath(new URL('./tool-calling.jinja', import.meta.url));
  return startLlamaServer([
    ...['--model', getModelPath(), '--ctx-size', String(contextWindow), '--temp', '0', '--seed', '1'],
    // conda-forge's build has no half-precision instructions, so attention is faster in single precision.
    ...['--flash-attn', 'off', '--cache-type-k', 'f32', '--cache-type-v', 'f32'],
    ...(CHAT_MODEL === DEFAULT_CHAT_MODEL ? ['--chat-template-file', templatePath] : []),
  ]);
}

export function startEmbeddingServer() {
  return startLlamaServer(['--model', getModelPath(EMBEDDING_MODEL), '--embeddings']);
}

function startLlamaServer(args) {
  return startServerProcess(
    getInstalledPath('llama.cpp/bin/llama-server'),
    [...args, '--host', '127.0.0.1', '--port', '0', '--offline', '--parallel', '1', '--threads', THREAD_COUNT],
    // OpenBLAS is about twice as fast as the linked MKL on AMD processors.
    { LD_PRELOAD: getInstalledPath('llama.cpp/lib/libopenblas.so.0'), OMP_NUM_THREADS: THREAD_COUNT },
  );
}
