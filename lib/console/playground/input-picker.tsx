import type { JSX } from 'preact';
import { useRef } from 'preact/hooks';
import type { AgentDetails } from '../agents/agent-details.ts';
import { client } from '../api.ts';
import { formatDateTime } from '../format.ts';
import { useLoad } from '../hooks/use-load.ts';
import { Select } from '../parts/fields.tsx';
import { findFileSelection, type InputSelection, loadRunSelection, SCHEMA_SOURCE } from './input-selection.ts';

const MAX_RECENT_RUNS = 10;

interface Props {
  details: AgentDetails;
  source: string;
  onSelect(selection: InputSelection): void;
  onError(error: Error): void;
}

export function InputPicker({ details, source, onSelect, onError }: Props): JSX.Element {
  const { agent, playgroundData } = details;
  const { samples } = playgroundData;
  const runs = useLoad(() => client.listRuns({ agent: agent.name, limit: MAX_RECENT_RUNS })).value?.runs ?? [];
  const latestChoice = useRef(source);
  async function selectInput(choice: string): Promise<void> {
    latestChoice.current = choice;
    const selection = findFileSelection(details, choice) ?? (await loadRunSelection(choice));
    // Arrow keys select several options in quick succession, and their responses can arrive out of order.
    if (latestChoice.current === choice) onSelect(selection);
  }
  const isListed = findFileSelection(details, source) || runs.some(({ runId }) => runId === source);
  return (
    <Select label="Start from" value={isListed ? source : ''} onChange={(choice) => selectInput(choice).catch(onError)}>
      <option value="" hidden>
        Your own input
      </option>
      <option value={SCHEMA_SOURCE}>{agent.input ? 'The input schema' : 'An empty input'}</option>
      {samples.length > 0 && (
        <optgroup label="Samples">
          {samples.map(({ label }) => (
            <option key={label} value={label}>
              {label}
            </option>
          ))}
        </optgroup>
      )}
      {runs.length > 0 && (
        <optgroup label="Earlier runs">
          {runs.map(({ runId, createdAt, status }) => (
            <option key={runId} value={runId}>
              {formatDateTime(createdAt)} ({status})
            </option>
          ))}
        </optgroup>
      )}
    </Select>
  );
}
