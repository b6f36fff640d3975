import type { AgentInfo } from '../../client/index.ts';
import { getPlaygroundData } from '../api.ts';
import type { PlaygroundData } from '../dev-types.ts';
import { loadDefinitions } from './definitions.ts';

export interface AgentDetails {
  agent: AgentInfo;
  playgroundData: PlaygroundData;
}

export interface AgentLookup {
  /** Undefined if the name has no valid version. */
  details?: AgentDetails;
  definitionError?: string;
  isLocal: boolean;
}

export async function loadAgentLookup(name: string): Promise<AgentLookup> {
  const { agents, invalidDefinitions, isLocal } = await loadDefinitions();
  const agent = agents.find((candidate) => candidate.name === name);
  // The name of an invalid file may contain any character.
  const definitionError = invalidDefinitions.find((file) => encodeURIComponent(file.name) === name)?.message;
  return { details: agent && { agent, playgroundData: await getPlaygroundData(name) }, definitionError, isLocal };
}
