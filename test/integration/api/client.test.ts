import { expect, it } from '@jest/globals';
import { build } from 'esbuild';
import { createTokenIdentityResolver } from '../../../lib/api/identity/token.ts';
import { Client } from '../../../lib/client/index.ts';
import { getPackagePath } from '../../../lib/core/util/package-path.ts';
import { assembleReplyTexts, collectEvents, createTextScript, serveApi } from '../../support/api.ts';
import { startHttpServer } from '../../support/server.ts';

it('bundles for a browser, with the signer in a separate chunk', async () => {
  const { metafile } = await build({
    entryPoints: [getPackagePath('lib/client/index.ts')],
    platform: 'browser',
    format: 'esm',
    bundle: true,
    splitting: true,
    minify: true,
    outdir: 'unwritten',
    write: false,
    metafile: true,
    logLevel: 'silent',
  });
  const entry = Object.values(metafile.outputs).find(({ entryPoint }) => entryPoint?.endsWith('client/index.ts'));
  expect(Object.keys(entry.inputs).join()).not.toMatch(/smithy|typebox/);
  expect(entry.bytes).toBeLessThan(15_000);
});

it('streams a run in process through the `fetch` option', async () => {
  const { app } = await serveApi(
    { a: { script: createTextScript('Hello there.') } },
    { identifyCaller: createTokenIdentityResolver('t') },
  );
  const client = new Client({ url: 'http://localhost/', token: 't', fetch: app.request });
  const { runId } = await client.runAgent('a', { stream: true });
  expect(assembleReplyTexts(await collectEvents(client.events(runId)))).toEqual(['Hello there.']);
});

it("converts a proxy's error response to a problem document", async () => {
  const { url } = await startHttpServer((_, response) => response.writeHead(502).end('No upstream'));
  await expect(new Client({ url }).listAgents()).rejects.toMatchObject({
    problem: { status: 502, title: 'Bad Gateway', detail: expect.stringContaining('No upstream') },
  });
});
