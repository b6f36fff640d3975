import type { JSX } from 'preact';
import { Icon } from '../parts/icon.tsx';

const THEME_KEY = 'stepagent.theme';

export function applyTheme(): void {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME_KEY) ?? '';
}

/** Switches between the system's color scheme and its opposite. */
function switchTheme(): void {
  const oppositeTheme = matchMedia('(prefers-color-scheme: dark)').matches ? 'light' : 'dark';
  if (localStorage.getItem(THEME_KEY) === oppositeTheme) localStorage.removeItem(THEME_KEY);
  else localStorage.setItem(THEME_KEY, oppositeTheme);
  applyTheme();
}

export function ThemeSwitch(): JSX.Element {
  return (
    <button
      type="button"
      class="borderless square"
      aria-label="Switch theme"
      title="Switch theme"
      onClick={switchTheme}
    >
      <Icon name="theme" />
    </button>
  );
}
