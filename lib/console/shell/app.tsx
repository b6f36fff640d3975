import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { ConsoleTarget } from '../../api/contract/console.ts';
import { readCredentials, waitForCredentialChange } from '../auth/credentials.ts';
import { IS_HOSTED } from '../auth/oidc.ts';
import { openSession } from '../auth/session.ts';
import { Skeleton } from '../parts/states.tsx';
import { setUser } from '../user.ts';
import { Shell } from './shell.tsx';
import { ExpiredSessionDialog, ProviderSignIn, TokenForm } from './sign-in.tsx';

export function App(): JSX.Element {
  const [session, setSession] = useState<{ target?: ConsoleTarget; error?: Error }>();
  useEffect(() => {
    async function loadSession(): Promise<void> {
      const outcome: typeof session = await openSession().then(
        (target) => ({ target }),
        (error: Error) => ({ error }),
      );
      setUser(outcome.target?.user);
      setSession(outcome);
      const { token, subject } = readCredentials();
      if (!outcome.target) return waitForCredentialChange('token', token).then(loadSession);
      await waitForCredentialChange('subject', subject);
      // Another tab has signed out, or signed in as another user, who must not inherit this page's data and forms.
      location.reload();
    }
    void loadSession();
  }, []);

  if (session?.target)
    return (
      <>
        <Shell target={session.target} />
        <ExpiredSessionDialog />
      </>
    );
  const SignIn = IS_HOSTED ? ProviderSignIn : TokenForm;
  return <main class="auth-page">{session ? <SignIn error={session.error} /> : <Skeleton />}</main>;
}
