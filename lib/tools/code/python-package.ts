import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import type { CompileContext } from '../../core/manifest/compile-context.ts';
import { computeFingerprint } from '../../core/util/hash.ts';
import { getPackagePath } from '../../core/util/package-path.ts';
import { type CodePackage, hashFiles, hashSources, type PackageFiles, writeFiles } from './bundle.ts';
import { compileRequirements, installRequirements } from './pip.ts';
import { collectPythonSources } from './python-sources.ts';

export const PYTHON_HANDLER = 'stepagent_wrapper.handler';
const FORMAT_1_WRAPPER_HASHES = { 'stepagent_wrapper.py': 'c876b30f7603fe1701a704a4444c5c30' };

/**
 * Matches a definition, assignment or import of `handler`. Compilation does not run Python, so the full check happens
 * when the code loads.
 */
const HANDLER_BINDING_PATTERN =
  /\bdef\s+handler\b|^\s*handler\s*[:=]|\bimport\s+(\*|\([^)]*\bhandler\b|.*\bhandler\b)/m;

/** Packages the author's modules under `src/`, with the wrapper and the dependencies at the root. */
export function createPythonPackage(
  path: string,
  dependencies: string[] | string | undefined,
  context: CompileContext,
): CodePackage {
  if (!HANDLER_BINDING_PATTERN.test(readFileSync(path, 'utf8'))) {
    context
      .getChild('file')
      .reportDiagnostic(`${basename(path)} does not define \`handler\`.`, 'Add `def handler(args, context):`.');
  }

  const requirements = compileRequirements(dependencies ?? [], context.getChild('dependencies'));
  const files: PackageFiles = {
    'stepagent_wrapper.py': readFileSync(getPackagePath('lib/tools/code/wrapper.py')),
    'stepagent_entry.txt': basename(path),
  };
  const sources = collectPythonSources(path);
  for (const [name, content] of sources) files[`src/${name}`] = content;

  return {
    hash: computeFingerprint([hashFiles(files), requirements.fingerprint]),
    format1Hash: computeFingerprint([hashFiles(files, FORMAT_1_WRAPPER_HASHES), requirements.fingerprint]),
    sourceHash: computeFingerprint([hashSources(path, sources), requirements.fingerprint]),
    writeTo(outputDirectory, target) {
      installRequirements(requirements, outputDirectory, target);
      writeFiles(outputDirectory, files);
    },
  };
}
