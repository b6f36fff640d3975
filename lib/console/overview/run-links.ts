import type { AgentInfo, Report } from '../../client/index.ts';
import type { Filter } from '../parts/filter-form.tsx';
import { buildHref } from '../route.ts';
import { OTHER_CATEGORY } from './counts.ts';

/** Returns the link to the runs that a cell counts, or undefined if no run list has exactly those runs. */
export type RunsLinkBuilder = (cellFilter: Filter) => string | undefined;

/**
 * Returns undefined if the report's runs may have child runs. A run list has a row for each child, whereas a report
 * counts a child's label with its workflow.
 */
export function createRunsLinkBuilder(report: Report, agents: AgentInfo[], tenant = ''): RunsLinkBuilder | undefined {
  const { agent = '', since, until } = report;
  const reportedAgents = agents.filter(({ name }) => !agent || name === agent);
  if (report.incomplete || reportedAgents.length === 0 || reportedAgents.some(({ steps }) => hasAgentStep(steps)))
    return undefined;
  return (cellFilter) =>
    Object.values(cellFilter).includes(OTHER_CATEGORY)
      ? undefined
      : buildHref(['runs'], { agent, tenant, since, until, ...cellFilter });
}

/** Returns undefined unless a run list has a filter that selects exactly the group `value` of `groupBy`. */
export function toGroupFilter(groupBy: string, value: string | null): Filter | undefined {
  if (value === null) return undefined;
  if (groupBy === 'day') return { since: value, until: value };
  return groupBy === 'agent' ? { agent: value } : undefined;
}

function hasAgentStep(steps: AgentInfo['steps'] = []): boolean {
  return steps.some(
    ({ agent, steps: loopSteps, cases = [], default: defaultSteps, onError }) =>
      agent !== undefined ||
      [loopSteps, defaultSteps, onError, ...cases.map((switchCase) => switchCase.steps)].some(
        (nestedSteps) => Array.isArray(nestedSteps) && hasAgentStep(nestedSteps),
      ),
  );
}
