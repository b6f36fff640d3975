import { execFile } from 'node:child_process';
import { cpSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { REPOSITORY_ROOT } from '../../../support/cli.ts';
import { createTempDirectory } from '../../../support/files.ts';
import { identifyResource, resolveIntrinsics } from '../../../support/template.ts';

/**
 * Synthesizes a user's app, which deploys `agents` with a copy of the built package.
 * `props` and `extraSource` are source text with `cdk` and `stack` in scope; `extraSource` can also use `agents`.
 */
export async function synthesizeApp(agents, { stackName = 'Test', props = '', extraSource = '' } = {}) {
  const directory = createTempDirectory({
    ...Object.fromEntries(Object.entries(agents).map(([name, content]) => [`agents/${name}`, content])),
    'app.mjs': `
      import cdk from 'aws-cdk-lib';
      import { Agents } from 'stepagent/cdk';
      const app = new cdk.App({ outdir: 'cdk.out', context: { '@aws-cdk/core:validateAgainstDefaultRules': true } });
      const stack = new cdk.Stack(app, 'App', { stackName: '${stackName}' });
      const agents = new Agents(stack, 'Agents', { path: 'agents', ${props} });
      ${extraSource}
      app.synth();`,
  });
  const packageDirectory = join(directory, 'node_modules/stepagent');
  for (const part of ['package.json', 'dist', 'lib'])
    cpSync(join(REPOSITORY_ROOT, part), join(packageDirectory, part), { recursive: true });
  symlinkSync(join(REPOSITORY_ROOT, 'node_modules'), join(packageDirectory, 'node_modules'));
  symlinkSync(join(REPOSITORY_ROOT, 'node_modules/aws-cdk-lib'), join(directory, 'node_modules/aws-cdk-lib'));
  await promisify(execFile)(process.execPath, ['app.mjs'], { cwd: directory, env: process.env });
  return readAssembly(join(directory, 'cdk.out'));
}

/** Reads the resources of a stack and its nested stacks, with their references resolved. */
function readAssembly(outdir) {
  const readJson = (file) => JSON.parse(readFileSync(join(outdir, file), 'utf8'));
  const { files } = readJson('App.assets.json');
  const getAssetPath = (key) => files[/([0-9a-f]{64})\.\w+$/.exec(key)[1]].source.path;

  const listStackResources = (template) =>
    Object.entries(template.Resources).flatMap(([id, { Type, Properties, DependsOn = [] }], index) => {
      const properties = resolveIntrinsics(Properties ?? {}, template);
      const dependsOn = DependsOn.map((dependencyId) => identifyResource(dependencyId, template).name);
      const resource = { id, type: Type, ...identifyResource(id, template), properties, dependsOn, template };
      if (Type !== 'AWS::CloudFormation::Stack') return [resource];
      const nestedTemplate = readJson(getAssetPath(properties.TemplateURL));
      return [
        resource,
        ...listStackResources({ ...nestedTemplate, label: `n${index}-`, parameterValues: properties.Parameters }),
      ];
    });
  const resources = listStackResources(readJson('App.template.json'));
  const listResourcesByType = (type) => resources.filter((resource) => resource.type === `AWS::${type}`);

  const getMachine = (agent) =>
    listResourcesByType('StepFunctions::StateMachine').find(
      ({ name }) => name.endsWith(`-${agent}`) || name.endsWith(`_${agent}`),
    );
  return {
    resources,
    listResourcesByType,
    getMachine,
    /** Returns the directory of a function's code or a layer's content. */
    getAssetDirectory: ({ S3Key }) => join(outdir, getAssetPath(S3Key)),
    /** Returns the function whose logical id contains `idFragment`, from `agent`'s stack or the root stack. */
    getFunction(idFragment, agent) {
      const stack = agent ? getMachine(agent).template : resources[0].template;
      const lambdaFunction = listResourcesByType('Lambda::Function').find(
        ({ id, template }) => template === stack && id.includes(idFragment),
      );
      if (!lambdaFunction) throw new Error(`The stack has no function whose logical id contains "${idFragment}".`);
      return lambdaFunction;
    },
  };
}
