import { isObject, type Json, stringifyJson } from '../../core/util/json.ts';
import type { CallResult, StoredResult } from '../../runs/log/records.ts';
import { listOwnResults } from '../../runs/projections/transcript.ts';
import type { EarlierCall } from '../../tools/tool-runner.ts';
import type { ToolCallMetadata, ToolInvocation } from './tool-invocation.ts';

/** Lists each call that has a result, followed by the files that it saved. No other file can be read by its id. */
export function listEarlierCalls(invocation: ToolInvocation, metadata: ToolCallMetadata): EarlierCall[] {
  const { run, services } = invocation;
  const readFile = async (file: string, result: CallResult): Promise<Json> => {
    const fullOutputBlob = result.documents?.[file];
    if (fullOutputBlob) return services.runs.readFullOutput({ ...result, whole: fullOutputBlob });
    return (await import('./file-content.ts')).attachFile(invocation, metadata, file);
  };

  const toEntries = ({ id, tool, input, result }: StoredResult): EarlierCall[] => {
    const { status, output, files = [] } = result;
    const bytes = result.whole?.bytes ?? Buffer.byteLength(stringifyJson(output));
    const call: EarlierCall = {
      id,
      tool,
      input,
      status,
      bytes,
      readOutput: () => services.runs.readFullOutput(result),
    };
    const fileEntries = files.map((file) => ({
      ...call,
      id: file,
      bytes: result.documents?.[file]?.bytes ?? 0,
      readOutput: () => readFile(file, result),
    }));
    const savedFile = fileEntries.find((entry) => isObject(output) && output.file === entry.id);
    return [{ ...call, readFile: savedFile?.readOutput }, ...fileEntries];
  };
  return [...(run.agentSnapshot?.earlier?.stored ?? []), ...listOwnResults(run)].flatMap(toEntries);
}
