import { type Static, Type } from 'typebox';
import type { AgentManifest } from '../../core/manifest/agent.ts';
import type { CompileContext } from '../../core/manifest/compile-context.ts';
import type { Template, TextTemplate } from '../../core/manifest/template.ts';

export const taskSchema = Type.Union(
  [Type.String(), Type.Array(Type.Union([Type.String(), Type.Object({ file: Type.String() })]))],
  { description: 'Describe the task in quotes, such as task: "Summarise {{input}}".' },
);

/** If `definition` is a list, its strings are joined as paragraphs, and its files are attached after them. */
export function compileTask(
  definition: Static<typeof taskSchema> | undefined,
  context: CompileContext,
): Pick<AgentManifest, 'task' | 'files'> {
  const task: TextTemplate = [];
  const files: Template[] = [];
  for (const [index, part] of [definition ?? []].flat().entries()) {
    const partContext = Array.isArray(definition) ? context.getChild(index) : context;
    if (typeof part === 'string') task.push(...(task.length > 0 ? ['\n\n'] : []), ...partContext.compileText(part));
    else files.push(compileFileReference(part.file, partContext.getChild('file')));
  }
  if (definition !== undefined && task.every((part) => typeof part === 'string' && !part.trim())) {
    context.reportDiagnostic('"task" is blank.', "Describe the agent's task.");
  }
  return { task, files: files.length > 0 ? files : undefined };
}

function compileFileReference(reference: string, context: CompileContext): Template {
  const template = context.compileTemplate(reference);
  if ('literal' in template) {
    context.reportDiagnostic(
      '"file" must be a reference to an input file of the run, such as "{{input.report}}".',
      'Attach a local file with --attach, or add it to "knowledge".',
    );
  }
  return template;
}
