import type { JSX } from 'preact';
import { useRef, useState } from 'preact/hooks';
import type { AgentInfo } from '../../client/index.ts';
import { formatCountWithNoun } from '../format.ts';
import { Badge, ModeBadges } from '../parts/badge.tsx';
import { Icon } from '../parts/icon.tsx';
import { Page } from '../parts/page.tsx';
import { EmptyState, ErrorBanner, Skeleton } from '../parts/states.tsx';
import { buildHref } from '../route.ts';
import { type Definitions, loadDefinitions, useDefinitions } from './definitions.ts';

const SECTION_TITLES = {
  agent: 'Agents',
  workflow: 'Workflows',
  invalid: 'Files with errors',
  added: 'Added since you opened this page',
};

type Section = keyof typeof SECTION_TITLES;

/** `agent` and `definitionError` are both undefined if the file was removed. */
interface Tile {
  name: string;
  section: Section;
  agent?: AgentInfo;
  definitionError?: string;
}

export function AgentList(): JSX.Element {
  const { value: definitions, error, reload } = useDefinitions(loadDefinitions);
  const tiles = useRef<Tile[] | undefined>(undefined);
  if (definitions) tiles.current = mergeTiles(tiles.current, definitions);
  const [searchText, setSearchText] = useState('');
  const matchesSearch = ({ name, agent }: Tile): boolean =>
    `${name} ${agent?.description ?? ''}`.toLowerCase().includes(searchText.trim().toLowerCase());
  return (
    <Page
      title="Agents and workflows"
      description="Select one to view its definition or to run it."
      actions={
        <input
          type="search"
          aria-label="Search by name or description"
          placeholder="Search"
          value={searchText}
          onInput={(event) => setSearchText(event.currentTarget.value)}
        />
      }
    >
      {tiles.current ? <TileSections tiles={tiles.current.filter(matchesSearch)} /> : !error && <Skeleton />}
      <div class="page-notices stack">
        <ErrorBanner error={error} onRetry={reload} />
      </div>
    </Page>
  );
}

/** Updates `previousTiles` in their positions and appends new ones, so that no tile moves under the pointer. */
function mergeTiles(previousTiles: Tile[] | undefined, { agents, invalidDefinitions }: Definitions): Tile[] {
  const sections = new Map(previousTiles?.map(({ name, section }) => [name, section]));
  const sortedNames = [...agents, ...invalidDefinitions].map(({ name }) => name).sort((a, b) => a.localeCompare(b));
  return [...new Set([...sections.keys(), ...sortedNames])].map((name) => {
    const agent = agents.find((candidate) => candidate.name === name);
    return {
      name,
      section: sections.get(name) ?? (previousTiles ? 'added' : (agent?.kind ?? 'invalid')),
      agent,
      definitionError: invalidDefinitions.find((candidate) => candidate.name === name)?.message,
    };
  });
}

function TileSections({ tiles }: { tiles: Tile[] }): JSX.Element {
  if (tiles.length === 0) {
    return (
      <EmptyState icon="agent" title="Nothing matches">
        Try another word.
      </EmptyState>
    );
  }
  const tilesBySection = Map.groupBy(tiles, ({ section }): string => section);
  return (
    <>
      {Object.entries(SECTION_TITLES)
        .filter(([section]) => tilesBySection.has(section))
        .map(([section, title]) => (
          <section key={section} class="stack">
            <h2>{title}</h2>
            <ul class="tiles">
              {tilesBySection.get(section)?.map((tile) => (
                <AgentTile key={tile.name} {...tile} />
              ))}
            </ul>
          </section>
        ))}
    </>
  );
}

function AgentTile({ name, agent, definitionError }: Tile): JSX.Element {
  return (
    <li class="card tile agent-tile">
      <h3>
        <span class={`icon-tile ${definitionError ? 'danger' : 'accent'}`}>
          <Icon name={definitionError ? 'warning' : (agent?.kind ?? 'file')} />
        </span>
        <a href={buildHref(['agents', encodeURIComponent(name)])}>{name}</a>
      </h3>
      <p class="muted">{definitionError ?? agent?.description}</p>
      <div class="row">
        {definitionError ? (
          <Badge tone="danger">File has errors</Badge>
        ) : agent ? (
          <AgentBadges {...agent} />
        ) : (
          <Badge>Removed</Badge>
        )}
      </div>
    </li>
  );
}

function AgentBadges({ tools, triggers, interactive, memory, scripted, dryRun }: AgentInfo): JSX.Element {
  return (
    <>
      <ModeBadges scripted={scripted} dryRun={dryRun} />
      {tools.some(({ effect }) => effect === 'write') && <Badge tone="caution">Writes</Badge>}
      {(interactive || memory.session) && <Badge>Chat</Badge>}
      {tools.length > 0 && <Badge>{formatCountWithNoun(tools.length, 'tool')}</Badge>}
      {triggers.length > 0 && <Badge>{formatCountWithNoun(triggers.length, 'trigger')}</Badge>}
    </>
  );
}
