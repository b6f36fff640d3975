import type { JSX } from 'preact';
import type { Result } from '../../client/index.ts';
import { Banner } from '../parts/states.tsx';

export function SkippedTools({ skippedTools = [] }: Pick<Result, 'skippedTools'>): JSX.Element | null {
  if (skippedTools.length === 0) return null;
  return (
    <Banner tone="caution">
      <strong>Skipped tools.</strong> The model was not offered these:
      <ul>
        {skippedTools.map(({ tool, reason }) => (
          <li key={tool}>
            <span class="mono">{tool}</span>: {reason}
          </li>
        ))}
      </ul>
    </Banner>
  );
}

export function ModeBanners({ scripted, dryRun }: { scripted?: boolean; dryRun?: boolean }): JSX.Element {
  return (
    <>
      {scripted && (
        <Banner>
          <strong>Scripted.</strong> No real model is called, so tokens and cost are estimates. The tools are real.
        </Banner>
      )}
      {dryRun && (
        <Banner tone="accent">
          <strong>Dry run.</strong> Writes are recorded and not executed, except by tools with dryRun: false.
        </Banner>
      )}
    </>
  );
}
