import { useEffect } from 'preact/hooks';
import type { InvalidDefinition } from '../../api/contract/invalid-definition.ts';
import type { AgentInfo } from '../../client/index.ts';
import { client, getConsoleJson, getConsoleTarget } from '../api.ts';
import { type LoadState, useLoad } from '../hooks/use-load.ts';
import { getUser } from '../user.ts';

const POLL_INTERVAL_MS = 1500;

export interface Definitions {
  agents: AgentInfo[];
  invalidDefinitions: InvalidDefinition[];
  /** Whether the definitions come from local files, which may change at any time. */
  isLocal: boolean;
}

let isLocalTarget: boolean | undefined;

export async function loadDefinitions(): Promise<Definitions> {
  isLocalTarget ??= !getUser() && !(await getConsoleTarget()).stack;
  const [agents, invalidDefinitions] = await Promise.all([
    client.listAgents(),
    isLocalTarget ? getConsoleJson<InvalidDefinition[]>('invalid-definitions') : [],
  ]);
  return { agents, invalidDefinitions, isLocal: isLocalTarget };
}

/** Like `useLoad`, and polls if the definitions are local. */
export function useDefinitions<T extends Pick<Definitions, 'isLocal'>>(loadValue: () => Promise<T>): LoadState<T> {
  const loadState = useLoad(loadValue);
  const { value, error, reload } = loadState;
  useEffect(() => {
    const timerId = value?.isLocal ? setTimeout(reload, POLL_INTERVAL_MS) : undefined;
    return () => clearTimeout(timerId);
  }, [value, error]);
  return loadState;
}
