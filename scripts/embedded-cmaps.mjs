import { readdirSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

const CMAP_DIRECTORY = fileURLToPath(new URL('cmaps/', import.meta.resolve('pdfjs-dist/package.json')));

/**
 * An esbuild plugin that embeds the character maps of CJK PDFs, with their licence, in a lazily loaded chunk.
 * Encoded, they take 1.6 MB, whereas `pdfjs-dist` as a dependency would add 35 MB and not be available on Lambda.
 */
export const embeddedCMapsPlugin = {
  name: 'embedded-cmaps',
  setup({ onLoad }) {
    onLoad({ filter: /documents[\\/]pdf[\\/]cmaps\.ts$/ }, () => {
      const files = readdirSync(CMAP_DIRECTORY)
        .filter((name) => name.endsWith('.bcmap'))
        .map((name) => [name, readFileSync(CMAP_DIRECTORY + name, 'base64')]);
      return {
        contents: `/*! ${readFileSync(`${CMAP_DIRECTORY}LICENSE`, 'utf8')} */
          const files = new Map(${JSON.stringify(files)});
          export const readCMap = (filename) => Buffer.from(files.get(filename), 'base64');`,
      };
    });
  },
};
