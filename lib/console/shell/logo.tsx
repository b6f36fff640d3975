import type { JSX } from 'preact';

/** The hosted page adds a version to this URL, so that the file is cached. */
const ICON_URL = document.querySelector<HTMLLinkElement>('link[rel="icon"]')?.href;

export function Logo({ size }: { size: number }): JSX.Element {
  return <img src={ICON_URL} alt="" width={size} height={size} />;
}
