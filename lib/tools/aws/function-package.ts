import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Asset } from '../../core/manifest/requirements.ts';
import { computeFingerprint } from '../../core/util/hash.ts';
import { stringifyJson } from '../../core/util/json.ts';
import { getPackagePath } from '../../core/util/package-path.ts';
import { bundleModule, writeFiles } from '../code/bundle.ts';
import { findClient, type SdkAction, type SdkClient } from './sdk-action.ts';

export interface FunctionSource {
  /** The directory in `lib/tools` whose `handler.entry.ts` exports `handleEvent`. */
  toolType: 'aws' | 'cloudtrail';
  actions: Pick<SdkAction, 'name' | 'client' | 'operation'>[];
}

/** Defines `require` for the SDK's CommonJS dependencies. */
const REQUIRE_BANNER =
  "import{createRequire as __createRequire}from'node:module';const require=__createRequire(import.meta.url);";

const handlerCodeByType = new Map<string, string>();

/**
 * Creates the Lambda package that has only the SDK commands of `actions`. Bundling a client takes far longer than the
 * rest of compilation, so it is deferred to `writeTo`, and `hash` is computed from the bundle's inputs.
 */
export function createFunctionPackage({ toolType, actions }: FunctionSource, hasRole: boolean): Asset {
  const sts = hasRole ? findClient('sts', getPackagePath()) : undefined;
  const resolveDir = getPackagePath('lib/tools', toolType);
  const handlerImports =
    "import { createHandler } from '../aws/function-runtime.ts'; import { handleEvent } from './handler.entry.ts';";
  const handlerCode = handlerCodeByType.getOrInsertComputed(toolType, () => {
    const contents = `${handlerImports} export { createHandler, handleEvent };`;
    return bundleModule({ absWorkingDir: resolveDir, stdin: { contents, resolveDir } }).code;
  });
  const readPackageJson = (client?: SdkClient): string | undefined =>
    client && readFileSync(join(client.directory, 'package.json'), 'utf8');

  return {
    hash: computeFingerprint([
      handlerCode,
      actions.map(({ client, operation }) => [operation, readPackageJson(client)]),
      readPackageJson(sts),
    ]),
    writeTo(outputDirectory) {
      const formatImport = (client: SdkClient, name: string, directory: string, alias: string): string =>
        `import { ${name} as ${alias} } from ${stringifyJson(join(client.directory, directory, `${name}.js`))};`;
      const operations = actions.map(
        ({ name }, index) => `${stringifyJson(name)}: { Client: Client${index}, Command: Command${index} }`,
      );
      const contents = [
        handlerImports,
        ...actions.flatMap(({ client, operation }, index) => [
          formatImport(client, client.className, 'dist-es', `Client${index}`),
          formatImport(client, `${operation}Command`, 'dist-es/commands', `Command${index}`),
        ]),
        sts &&
          `import { STSClient, AssumeRoleCommand } from ${stringifyJson(join(sts.directory, 'dist-es/index.js'))};`,
        `const sdk = { operations: { ${operations.join()} }${sts ? ', sts: { STSClient, AssumeRoleCommand }' : ''} };`,
        'export const handler = createHandler(handleEvent, sdk);',
      ].join('\n');
      const { code } = bundleModule({
        stdin: { contents, resolveDir },
        mainFields: ['module', 'main'],
        minify: true,
        banner: { js: REQUIRE_BANNER },
      });
      writeFiles(outputDirectory, { 'index.mjs': code });
    },
  };
}
