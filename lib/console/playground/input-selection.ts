import { useEffect } from 'preact/hooks';
import { ApiError } from '../../client/index.ts';
import { MASKS } from '../../core/masking/masks.ts';
import { stringifyJson } from '../../core/util/json.ts';
import type { AgentDetails } from '../agents/agent-details.ts';
import { client } from '../api.ts';
import type { SampleInput } from '../dev-types.ts';
import { formatCountWithNoun } from '../format.ts';
import { getUser } from '../user.ts';
import { buildPlaceholderValue, toFieldText } from './form-values.ts';

export const SCHEMA_SOURCE = 'skeleton';

/** The form's fields, and the `source` option that filled them. `source` is empty once the user has edited them. */
export interface InputSelection {
  source: string;
  input: string;
  context: string;
  /** Set if the source is an earlier run. */
  files?: File[];
  /** The ways in which the fields differ from the request of an earlier run. */
  warnings: string[];
}

export function getDefaultSelection(details: AgentDetails): InputSelection {
  return findFileSelection(details, details.playgroundData.samples[0]?.label ?? SCHEMA_SOURCE) as InputSelection;
}

/** Returns the sample or the skeleton that `source` names, or undefined for any other source. */
export function findFileSelection({ agent, playgroundData }: AgentDetails, source: string): InputSelection | undefined {
  const values =
    source === SCHEMA_SOURCE
      ? { input: buildPlaceholderValue(agent.input), context: {} }
      : playgroundData.samples.find(({ label }) => label === source);
  return values && toSelection(source, values);
}

/** Keeps unedited fields equal to their sample or schema while its file changes. */
export function useSourceUpdates(
  details: AgentDetails,
  source: string,
  onChange: (selection: InputSelection) => void,
): void {
  const selection = findFileSelection(details, source);
  useEffect(() => selection && onChange(selection), [selection?.input, selection?.context]);
}

/** Downloads the run's files, since an id is valid only for the caller and the tenant that first used it. */
export async function loadRunSelection(
  runId: string,
  { includesFiles = true } = {},
): Promise<InputSelection & { sessionId?: string }> {
  const { input, context, sessionId, attachments = [] } = await client.getInput(runId);
  const fileIds = includesFiles ? attachments : [];
  const downloads = await Promise.all(fileIds.map((id) => downloadAttachment(id, runId)));
  const files = downloads.filter((file) => file !== undefined);
  const missingIds = fileIds.filter((_id, index) => !downloads[index]);
  // In the hosted console, the context comes from the user's token.
  const selection = toSelection(runId, { input, context: getUser() ? {} : context });
  const requestText = stringifyJson([selection, sessionId]);
  const warnings = [
    missingIds.length > 0 &&
      `No longer available, and not attached: ${formatCountWithNoun(missingIds.length, 'file')} of that run (${missingIds.join(', ')}). Uploads expire after 7 days.`,
    MASKS.some((mask) => requestText.includes(mask)) && 'Some values of that run were masked. Enter them again.',
  ];
  return { ...selection, sessionId, files, warnings: warnings.filter((warning) => warning !== false) };
}

function downloadAttachment(fileId: string, runId: string): Promise<File | undefined> {
  return client.getFile(fileId, { runId }).catch((error: Error) => {
    if (error instanceof ApiError && error.status === 404) return undefined;
    throw error;
  });
}

function toSelection(source: string, { input, context }: Omit<SampleInput, 'label'>): InputSelection {
  const contextText = Object.keys(context).length > 0 ? toFieldText(context) : '';
  return { source, input: toFieldText(input), context: contextText, warnings: [] };
}
