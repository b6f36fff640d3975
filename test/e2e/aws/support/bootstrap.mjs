// A stub of Lambda's Node runtime: loads one handler, and serves invocations from the parent process.
import { readdirSync } from 'node:fs';
import { PassThrough } from 'node:stream';
import { text } from 'node:stream/consumers';

globalThis.awslambda = {
  streamifyResponse: (streamHandler) => async (event, context) => {
    const stream = new PassThrough();
    const [body] = await Promise.all([text(stream), streamHandler(event, stream, context)]);
    return { ...stream.prelude, body };
  },
  HttpResponseStream: { from: (stream, prelude) => Object.assign(stream, { prelude }) },
};

const [baseName, exportName] = process.env._HANDLER.split('.');
const file = readdirSync('.').find((fileName) => fileName.replace(/\.[cm]?js$/, '') === baseName);
const { [exportName]: handler } = await import(`${process.cwd()}/${file}`);

process.on('message', async ({ event, context, deadline }) => {
  try {
    const result = await handler(event, { ...context, getRemainingTimeInMillis: () => deadline - Date.now() });
    process.send({ payload: result ?? null });
  } catch (error) {
    const payload = { errorType: error.name, errorMessage: error.message, trace: error.stack?.split('\n') };
    console.error('Invoke Error', JSON.stringify(payload));
    process.send({ hasFailed: true, payload });
  }
});
process.on('disconnect', () => process.exit());
