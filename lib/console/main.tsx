import { render } from 'preact';
import { IS_HOSTED } from './auth/oidc.ts';
import { consumeTokenFromUrl, signInWithToken } from './auth/session.ts';
import { App } from './shell/app.tsx';
import { applyTheme } from './shell/theme.tsx';

// Pasting the link of `stepagent dev` into an open tab changes only the fragment, and does not reload the page.
addEventListener('hashchange', ({ oldURL }) => {
  const token = !IS_HOSTED && consumeTokenFromUrl(new URL(oldURL).hash);
  // If the link is stale, the page keeps its token, or keeps asking for one.
  if (token) signInWithToken(token).catch(() => {});
});
applyTheme();
render(<App />, document.body);
