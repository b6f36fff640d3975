import type { ValuePath } from '../../core/templates/syntax.ts';
import { getChildValue } from '../../core/util/child-value.ts';
import type { Json, JsonObject } from '../../core/util/json.ts';
import { findSimilarName } from '../../core/util/suggest.ts';
import { DefinitionError, NO_POSITION, throwIfDiagnostics } from '../diagnostics.ts';
import { PROJECT_FILE_NAME, type Project, type ProjectFile, readProject } from '../project.ts';

/** A stage name must be valid in a stack name and as a directory name. */
const STAGE_NAME_PATTERN = /^[A-Za-z\d][A-Za-z\d-]{0,31}$/;
const VARIABLE_NAME_PATTERN = /^[\w-]+$/;

export interface Variable {
  value: Json;
  /** `value`, except that a number whose text is not canonical, such as `1.10`, is that text. */
  exactValue: Json;
}

type Variables = Map<string, Variable>;

/** The settings with which definitions are compiled. */
export interface Stage {
  /** Undefined if no stage is selected. */
  name?: string;
  variables: Variables;
  secretPrefix?: string;
  dryRun?: boolean;
}

/** Lists the stages that apply to the definitions in `directory`. */
export function listStageNames(directory: string): string[] {
  return Object.keys(readProject(directory).settings.stages ?? {});
}

/** Reads the stage `name` for the definitions in `directory`. Throws a `DefinitionError` if it is not defined. */
export function readStage(directory: string, name: string | undefined): Stage {
  const project = readProject(directory);
  const { stages = {} } = project.settings;
  const { vars: varsFile, stages: stagesFile } = project.files;
  checkStageNames(project);
  const defaultVariables = readVariables(varsFile, ['vars']);
  if (name === undefined) return { variables: defaultVariables };
  if (!Object.hasOwn(stages, name)) {
    const stageNames = Object.keys(stages);
    throw new DefinitionError([
      {
        ...(stagesFile?.source.findPosition(['stages']) ?? { file: directory, ...NO_POSITION }),
        message: `There is no stage "${name}".`,
        suggestion:
          stageNames.length > 0
            ? `The stages are: ${stageNames.join(', ')}.`
            : `No stages are defined. Add it under "stages" in ${PROJECT_FILE_NAME}.`,
      },
    ]);
  }
  const path = ['stages', name, 'vars'];
  const stageVariables = readVariables(stagesFile, path);
  checkOverrideNames(stagesFile as ProjectFile, path, stageVariables, defaultVariables);
  const variables = new Map([...defaultVariables, ...stageVariables]);
  return { name, variables, secretPrefix: stages[name]?.secretPrefix, dryRun: stages[name]?.dryRun };
}

function checkStageNames({ settings: { stages = {} }, files: { stages: file } }: Project): void {
  throwIfDiagnostics(
    Object.keys(stages)
      .filter((name) => !STAGE_NAME_PATTERN.test(name))
      .map((name) => ({
        ...(file as ProjectFile).source.findPosition(['stages', name]),
        message: `"${name}" is not a valid stage name.`,
        suggestion: 'Use at most 32 letters, digits and -.',
      })),
  );
}

/** A misspelled override would leave the stage with the default value, which is usually production's. */
function checkOverrideNames(file: ProjectFile, path: ValuePath, overrides: Variables, defaults: Variables): void {
  const inheritedNames = [...defaults.keys()].filter((name) => !overrides.has(name));
  for (const name of overrides.keys()) {
    const intendedName = !defaults.has(name) && findSimilarName(name, inheritedNames);
    if (!intendedName) continue;
    const message = `"${name}" overrides no top-level variable.`;
    const suggestion = `Did you mean "${intendedName}"? If not, add "${name}" to the top-level "vars".`;
    throw new DefinitionError([{ ...file.source.findPosition([...path, name]), message, suggestion }]);
  }
}

function readVariables(file: ProjectFile | undefined, path: ValuePath): Variables {
  if (file === undefined) return new Map();
  const { source, exactSource } = file;
  const [values = {}, exactValues = {}] = [source, exactSource].map(
    ({ value }) => (path.reduce((parent, key) => getChildValue(parent ?? null, key), value) ?? {}) as JsonObject,
  );
  const entries = Object.entries(values).map(([name, value]): [string, Variable] => {
    if (value !== null && VARIABLE_NAME_PATTERN.test(name))
      return [name, { value, exactValue: exactValues[name] as Json }];
    const [message, suggestion] =
      value === null
        ? [`The variable "${name}" has no value.`, 'Set a value. For an empty string, write "".']
        : [`"${name}" is not a valid variable name.`, 'Use letters, digits, _ and -.'];
    throw new DefinitionError([{ ...source.findPosition([...path, name]), message, suggestion }]);
  });
  return new Map(entries);
}
