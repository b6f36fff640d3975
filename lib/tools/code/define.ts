import { realpathSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import Type, { type Static } from 'typebox';
import { secretRefSchema } from '../../core/manifest/common-schemas.ts';
import type { CompileContext } from '../../core/manifest/compile-context.ts';
import type { FunctionRequirement, SecretRequirement } from '../../core/manifest/requirements.ts';
import type { ToolType } from '../tool-type.ts';
import type { CodePackage } from './bundle.ts';
import { createNodePackage, NODE_HANDLER } from './node-package.ts';
import { createPythonPackage, PYTHON_HANDLER } from './python-package.ts';
import type { CodeConfig } from './run.ts';
import { compileParameters, compilePermissions, parametersSchema, permissionsSchema } from './shared-keys.ts';

const DEFAULT_MEMORY_MB = 512;

const schema = Type.Object({
  file: Type.String({ minLength: 1 }),
  parameters: Type.Optional(parametersSchema),
  env: Type.Optional(Type.Record(Type.String(), Type.Union([Type.String(), secretRefSchema]))),
  permissions: Type.Optional(permissionsSchema),
  memory: Type.Optional(Type.Integer({ minimum: 128, maximum: 10_240 })),
  dependencies: Type.Optional(Type.Union([Type.String(), Type.Array(Type.String())])),
});

export const codeType: ToolType<typeof schema> = {
  schema,
  compile(definition, context) {
    const { env = {}, memory: memoryMb = DEFAULT_MEMORY_MB } = definition;
    const parameters = compileParameters(definition.parameters, context);
    const permissions = compilePermissions(definition.permissions, context);
    const secrets = compileEnv(env, context.getChild('env'));
    const runtime = /\.py$/i.test(definition.file) ? 'python' : 'node';
    const codePackage = createCodePackage(definition, runtime, context);

    const requirement: FunctionRequirement = {
      kind: 'function',
      id: context.name,
      runtime,
      asset: codePackage ? context.addAsset(codePackage) : '',
      handler: runtime === 'python' ? PYTHON_HANDLER : NODE_HANDLER,
      timeoutMs: context.timeoutMs,
      memoryMb,
      permissions,
    };
    const config: CodeConfig = { function: requirement, env };
    return [
      {
        name: context.name,
        description: '',
        parameters,
        runner: 'code',
        config,
        identity: { sources: codePackage?.sourceHash, env, permissions },
        format1Asset: codePackage?.format1Hash,
        effect: 'write',
        needs: [requirement, ...secrets],
      },
    ];
  },
};

function createCodePackage(
  { file, dependencies }: Static<typeof schema>,
  runtime: FunctionRequirement['runtime'],
  context: CompileContext,
): CodePackage | undefined {
  const path = resolve(context.directory, file);
  if (runtime === 'node' && !/\.[cm]?[jt]s$/.test(file)) {
    context
      .getChild('file')
      .reportDiagnostic(
        `${file} is not JavaScript, TypeScript or Python.`,
        'Specify a .js, .mjs, .cjs, .ts or .py file.',
      );
    return undefined;
  }
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) {
    context
      .getChild('file')
      .reportDiagnostic(
        `There is no file at ${path}.`,
        'Set `file` to a path relative to the directory of this definition.',
      );
    return undefined;
  }
  if (runtime === 'python') return createPythonPackage(path, dependencies, context);

  if (dependencies !== undefined) {
    context
      .getChild('dependencies')
      .reportDiagnostic(
        '`dependencies` applies only to Python files.',
        'Remove it and use `npm install`: imported packages are bundled.',
      );
  }
  return createNodePackage(realpathSync(path), context);
}

function compileEnv(env: CodeConfig['env'], context: CompileContext): SecretRequirement[] {
  return Object.entries(env).flatMap(([name, value]) => {
    if (!/^[A-Za-z_]\w*$/.test(name)) {
      context
        .getChild(name)
        .reportDiagnostic(`"${name}" is not a valid environment variable name.`, 'Use letters, digits and `_`.');
    }
    if (typeof value !== 'string') return [{ kind: 'secret', name: value.secret }];
    if (/\{\{\s*(input|context|alert)\b/.test(value)) {
      context
        .getChild(name)
        .reportDiagnostic('`env` cannot contain references.', 'Set the value under `fixed`, and read it from `args`.');
    }
    return [];
  });
}
