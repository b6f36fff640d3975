import { build } from 'esbuild';

/** Writes the web console to dist/console. */
export async function buildConsole() {
  await build({
    entryPoints: ['main.tsx', 'main.css', 'index.html', 'icon.svg'].map((file) => `lib/console/${file}`),
    outdir: 'dist/console',
    loader: { '.html': 'copy', '.svg': 'copy' },
    bundle: true,
    minify: true,
    format: 'esm',
    // The page never contains AWS credentials, so it never loads the client's signer.
    external: ['*/sign.ts'],
    logLevel: 'warning',
  });
}
