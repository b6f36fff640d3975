import type { JSX } from 'preact';

const CIRCLE_PATH = 'M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18';
const ICON_PATHS = {
  agent: 'M5 8h14v11H5zM12 8V4M9.5 13v1M14.5 13v1M2 13v2M22 13v2',
  workflow: 'M9 3h6v5H9zM3 16h6v5H3zM15 16h6v5h-6zM12 8v4M6 16v-4h12v4',
  model: 'M12 3l2.3 6.7L21 12l-6.7 2.3L12 21l-2.3-6.7L3 12l6.7-2.3z',
  tool: 'M9 3v5M15 3v5M6 8h12v4a6 6 0 0 1-12 0zM12 18v3',
  memory: 'M4 8l8-4 8 4-8 4zM4 12l8 4 8-4M4 16l8 4 8-4',
  trigger: 'M13 3L5 14h6l-1 7 9-11h-6z',
  output: 'M5 21V4h13l-3 4.5 3 4.5H5',
  branch: 'M12 3l9 9-9 9-9-9z',
  loop: 'M4 11V7h15l-3-3M20 13v4H5l3 3',
  runs: 'M9 6h11M9 12h11M9 18h11M4 6h1M4 12h1M4 18h1',
  inbox: 'M3 13l3-8h12l3 8v6H3zM3 13h5l1.5 3h5l1.5-3h5',
  incident: 'M12 3l8 3v6c0 4.5-3.5 7.5-8 9-4.5-1.5-8-4.5-8-9V6zM12 8v4M12 15.5v.01',
  review: 'M3 4h9l9 9-8 8-10-9zM8 9v.01',
  chart: 'M4 4v16h16M9 16v-5M14 16V7M19 16v-3',
  play: 'M7 4l13 8-13 8z',
  check: 'M5 13l4.5 4.5L19 7',
  cross: 'M6 6l12 12M18 6L6 18',
  clock: `${CIRCLE_PATH}M12 7v5l3 2`,
  info: `${CIRCLE_PATH}M12 11v5M12 8v.01`,
  stop: `${CIRCLE_PATH}M6 6l12 12`,
  warning: 'M12 4l10 16H2zM12 10v4M12 17v.01',
  busy: 'M12 3a9 9 0 1 0 9 9',
  chevron: 'M9 6l6 6-6 6',
  file: 'M6 3h8l5 5v13H6zM14 3v5h5',
  copy: 'M9 9h11v11H9zM5 15H4V4h11v1',
  'external-link': 'M7 17L17 7M8 7h9v9',
  theme: `${CIRCLE_PATH}v18M12 8h4M12 12h6M12 16h4`,
};

export type IconName = keyof typeof ICON_PATHS;

export function Icon({ name }: { name: IconName }): JSX.Element {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 24 24" aria-hidden="true">
      <path d={ICON_PATHS[name]} />
    </svg>
  );
}
