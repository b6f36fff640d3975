import { readFileSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, dirname } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Script } from 'node:vm';
import { readCacheFile, writeCacheFile } from '../core/util/cache-files.ts';

/**
 * Runs the ASCII script at `scriptPath`, which evaluates to a function of `require` and its own URL, with a V8 code
 * cache for `command`. Node's compile cache is written before a module runs, so it omits nearly every function. This
 * cache is written at exit. V8 checks only the length of the source, so the script's name must contain its hash.
 */
export function runCachedScript(scriptPath: string, command: string): void {
  const scriptName = basename(scriptPath);
  const installationId = statSync(dirname(dirname(scriptPath))).ino;
  const successName = `${installationId}-${command.replace(/\W/g, '').slice(0, 20)}`;
  // A command that fails may call few functions, so its cache is a second file, which is used until it succeeds.
  const failureName = `${successName}-failed`;
  const successData = readCodeCache(successName, scriptName);
  const cachedData = successData ?? readCodeCache(failureName, scriptName);
  const script = new Script(readFileSync(scriptPath, 'latin1'), { filename: scriptPath, cachedData });
  process.once('exit', (exitCode) => {
    const [name, loadedData] = exitCode === 0 || successData ? [successName, successData] : [failureName, cachedData];
    if (!loadedData || script.cachedDataRejected)
      writeCacheFile(name, () => Buffer.concat([script.createCachedData(), Buffer.from(scriptName)]));
  });
  script.runInThisContext()(createRequire(scriptPath), pathToFileURL(scriptPath).href);
}

function readCodeCache(name: string, scriptName: string): Buffer | undefined {
  const content = readCacheFile(name);
  if (!content) return undefined;
  const dataLength = content.length - scriptName.length;
  return content.toString('latin1', dataLength) === scriptName ? content.subarray(0, dataLength) : undefined;
}
