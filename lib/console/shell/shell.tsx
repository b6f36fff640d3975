import type { JSX } from 'preact';
import type { ConsoleTarget } from '../../api/contract/console.ts';
import type { RouteId } from '../../api/contract/routes.ts';
import { AgentList } from '../agents/agent-list.tsx';
import { AgentPage } from '../agents/agent-page.tsx';
import { Inbox } from '../approvals/inbox.tsx';
import { useApprovalCount } from '../approvals/use-approval-count.ts';
import { signOut } from '../auth/oidc.ts';
import { IncidentList } from '../incidents/incident-list.tsx';
import { IncidentPage } from '../incidents/incident-page.tsx';
import { RunList } from '../lists/run-list.tsx';
import { OverviewPage } from '../overview/overview-page.tsx';
import { Badge } from '../parts/badge.tsx';
import { Icon, type IconName } from '../parts/icon.tsx';
import { focusHeading, Page } from '../parts/page.tsx';
import { EmptyState } from '../parts/states.tsx';
import { ReviewPage } from '../review/review-page.tsx';
import { buildHref, type ConsoleRoute, useRoute } from '../route.ts';
import { RunPage } from '../run/run-page.tsx';
import { canRequest, describeRequiredPermission, getUser } from '../user.ts';
import { Logo } from './logo.tsx';
import { ThemeSwitch } from './theme.tsx';

/** `routeIds` are the API routes without which a section cannot be used. */
const NAVIGATION_SECTIONS: [path: string, label: string, icon: IconName, routeIds: RouteId[]][] = [
  ['agents', 'Agents', 'agent', ['listAgents']],
  ['runs', 'Runs', 'runs', ['listRuns']],
  ['incidents', 'Incidents', 'incident', ['listIncidents']],
  ['review', 'Review', 'review', ['listRuns', 'sendFeedback']],
  ['overview', 'Overview', 'chart', ['getReport']],
  // Last, because its badge changes its width.
  ['approvals', 'Approvals', 'inbox', ['listApprovals']],
];

/** Returns the first path segment of `route`. An approver who signs in to the hosted console starts at the inbox. */
function getSection({ path }: ConsoleRoute): string {
  return path[0] ?? (getUser() && canRequest('decide') ? 'approvals' : 'agents');
}

function findForbiddenRoute(section: string): RouteId | undefined {
  const [, , , routeIds = []] = NAVIGATION_SECTIONS.find(([path]) => path === section) ?? [];
  return routeIds.find((routeId) => !canRequest(routeId));
}

export function Shell({ target: { stack, user } }: { target: ConsoleTarget }): JSX.Element {
  const route = useRoute();
  const section = getSection(route);
  const [approvalCount, setApprovalCount] = useApprovalCount(section === 'approvals');
  return (
    <>
      <button type="button" class="skip" onClick={focusHeading}>
        Skip to content
      </button>
      <header class="bar">
        <span class="brand">
          <Logo size={24} />
          Stepagent
        </span>
        <nav aria-label="Main">
          {NAVIGATION_SECTIONS.filter(([path]) => !findForbiddenRoute(path)).map(([path, label, icon]) => (
            <a key={path} href={buildHref([path])} aria-current={path === section ? 'page' : undefined}>
              <Icon name={icon} />
              {label}
              {path === 'approvals' && approvalCount > 0 && <Badge tone="caution">{approvalCount}</Badge>}
            </a>
          ))}
        </nav>
        <span class="target">
          {user ? (
            <>
              <span class="user" title={`${user.name}: ${user.permissions.join(', ')}`}>
                {user.displayName}
              </span>
              <button type="button" class="borderless" onClick={signOut}>
                Sign out
              </button>
            </>
          ) : (
            <Badge tone={stack ? 'caution' : 'neutral'}>{stack ? `Stack: ${stack}` : 'Local'}</Badge>
          )}
          <ThemeSwitch />
        </span>
      </header>
      <main>
        <RoutedPage route={route} setApprovalCount={setApprovalCount} />
      </main>
    </>
  );
}

function RoutedPage({
  route,
  setApprovalCount,
}: {
  route: ConsoleRoute;
  setApprovalCount(count: number): void;
}): JSX.Element {
  const { query } = route;
  const [, name, tab, tool] = route.path;
  const section = getSection(route);
  // An approver may open one run, although it cannot list runs.
  const forbiddenRoute = section === 'runs' && name ? undefined : findForbiddenRoute(section);
  if (forbiddenRoute)
    return (
      <Page title="No access">
        <EmptyState icon="info" title="You cannot open this page">
          {describeRequiredPermission('It', forbiddenRoute)}
        </EmptyState>
      </Page>
    );
  if (section === 'agents') return name ? <AgentPage key={name} name={name} tab={tab} tool={tool} /> : <AgentList />;
  if (section === 'runs') return name ? <RunPage key={name} runId={name} /> : <RunList query={query} />;
  if (section === 'incidents')
    return name ? <IncidentPage key={name} incidentId={name} /> : <IncidentList query={query} />;
  if (section === 'review') return <ReviewPage query={query} />;
  if (section === 'overview') return <OverviewPage query={query} />;
  if (section === 'approvals')
    return <Inbox cursor={query.get('cursor') ?? undefined} onTotalLoad={setApprovalCount} />;
  return (
    <Page title="Not found">
      <EmptyState icon="info" title="There is no such page">
        <a href={buildHref(['agents'])}>Go to the agents</a>
      </EmptyState>
    </Page>
  );
}
