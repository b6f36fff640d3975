// Preloaded into MiniStack's Node function processes. Adds Lambda's layer merging and response streaming.
const { cpSync } = require('node:fs');
const { delimiter } = require('node:path');
const { PassThrough } = require('node:stream');
const { text } = require('node:stream/consumers');

// Lambda merges a function's layers into /opt. MiniStack extracts each into its own temporary directory.
const [mergedDirectory, ...otherDirectories] = process.env._LAMBDA_LAYERS_DIRS?.split(delimiter) ?? [];
for (const directory of otherDirectories) cpSync(directory, mergedDirectory, { recursive: true });

// MiniStack assigns the function's variables to process.env after this file has run.
process.env = new Proxy(process.env, {
  set: (variables, name, value) => Reflect.set(variables, name, value === '/opt' ? mergedDirectory : value),
});

// Response streaming: the stream is buffered, and returned as a proxy integration response.
globalThis.awslambda = {
  streamifyResponse: (handler) => async (event, context) => {
    const stream = new PassThrough();
    const [body] = await Promise.all([text(stream), handler(event, stream, context)]);
    return { ...stream.prelude, body };
  },
  HttpResponseStream: { from: (stream, prelude) => Object.assign(stream, { prelude }) },
};
