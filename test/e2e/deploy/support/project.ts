import { cpSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse, stringify } from 'yaml';
import { REPOSITORY_ROOT, spawnProcess } from '../../../support/cli.ts';
import { createTempDirectory } from '../../../support/files.ts';
import { getInstalledPath } from '../../../support/installed-tool.ts';

/** The node_modules directories into which scripts/install-packages.sh installs each packed tarball. */
const NODE_MODULES_RESOLVERS = {
  release: () => getInstalledPath('release/node_modules', 'install-packages.sh'),
  current: () => join(REPOSITORY_ROOT, '.tools/package/node_modules'),
};

/** A user's project in a temporary directory. Its commands use the AWS settings in `process.env`. */
export class Project {
  directory = createTempDirectory();

  /** Runs `stepagent init` from package `version`, then copies the files of test/e2e/deploy/`fixtureName` over the result. */
  async initialize(version, fixtureName) {
    this.installPackage(version);
    await this.runCommand('stepagent', ['init']);
    cpSync(join(REPOSITORY_ROOT, 'test/e2e/deploy', fixtureName), this.directory, { recursive: true });
  }

  /** `version` is "release" or "current". */
  installPackage(version) {
    rmSync(this.getPath('node_modules'), { force: true });
    symlinkSync(NODE_MODULES_RESOLVERS[version](), this.getPath('node_modules'));
  }

  getPath(relativePath) {
    return join(this.directory, relativePath);
  }

  /** Writes agents/`name`.yaml with the top-level keys of `baseName`'s file, overridden by `changes`. */
  updateAgent(name, changes, baseName = name) {
    const definition = parse(readFileSync(this.getPath(`agents/${baseName}.yaml`), 'utf8'));
    writeFileSync(this.getPath(`agents/${name}.yaml`), stringify({ ...definition, ...changes }));
  }

  /** Runs an installed command and returns its stdout. Throws if its exit code is not 0. */
  async runCommand(command, args) {
    const { code, stdout, stderr } = await spawnProcess(this.getPath(`node_modules/.bin/${command}`), args, {
      cwd: this.directory,
      env: { CDK_DISABLE_CLI_TELEMETRY: 'true', CDK_DISABLE_VERSION_CHECK: 'true' },
    });
    if (code !== 0) throw new Error(`${command} ${args.join(' ')} exited with code ${code}:\n${stdout}${stderr}`);
    return stdout;
  }

  runCdk(...args) {
    return this.runCommand('cdk', [...args, '--no-notices']);
  }

  /** Runs `cdk deploy`, and returns the stack's outputs by name. */
  async deploy(...args) {
    await this.runCdk('deploy', '--require-approval', 'never', '--outputs-file', 'outputs.json', ...args);
    const [outputs] = Object.values(JSON.parse(readFileSync(this.getPath('outputs.json'), 'utf8')));
    // CDK adds the construct path and a hash to the name of an output that a construct declares.
    return { ...outputs, ApiUrl: Object.entries(outputs).find(([name]) => name.includes('ApiUrl'))[1] };
  }
}
