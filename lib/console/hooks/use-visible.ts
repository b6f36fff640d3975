import { useEffect, useState } from 'preact/hooks';

/** A hidden tab must not poll or stream: a browser allows only six connections to a server across all tabs. */
export function useVisible(): boolean {
  const [isVisible, setVisible] = useState(!document.hidden);
  useEffect(() => {
    const updateVisibility = (): void => setVisible(!document.hidden);
    document.addEventListener('visibilitychange', updateVisibility);
    updateVisibility();
    return () => document.removeEventListener('visibilitychange', updateVisibility);
  }, []);
  return isVisible;
}
