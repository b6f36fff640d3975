import type { ComponentChildren, JSX } from 'preact';
import type { CallTrace, Result } from '../../client/index.ts';
import { isSameVerdict } from '../../core/alerts/verdict.ts';
import type { Severity } from '../../core/manifest/trigger.ts';
import { Icon, type IconName } from './icon.tsx';

export type Tone = 'neutral' | 'success' | 'caution' | 'danger' | 'accent' | 'critical';
type BadgeStatus = Result['status'] | CallTrace['status'];

export const STATUS_STYLES: Record<BadgeStatus, [label: string, tone: Tone, icon: IconName]> = {
  queued: ['Queued', 'neutral', 'clock'],
  running: ['Running', 'accent', 'busy'],
  waiting: ['Waiting', 'caution', 'clock'],
  succeeded: ['Succeeded', 'success', 'check'],
  incomplete: ['Incomplete', 'caution', 'warning'],
  failed: ['Failed', 'danger', 'cross'],
  cancelled: ['Cancelled', 'neutral', 'stop'],
  ok: ['OK', 'success', 'check'],
  error: ['Error', 'danger', 'cross'],
  denied: ['Denied', 'danger', 'stop'],
  expired: ['Expired', 'neutral', 'clock'],
  unknown: ['Outcome unknown', 'critical', 'warning'],
};

const SEVERITY_TONES: Record<Severity, Tone> = {
  informational: 'neutral',
  low: 'neutral',
  medium: 'caution',
  high: 'danger',
  critical: 'danger',
};

export function Badge({ tone = 'neutral', children }: { tone?: Tone; children: ComponentChildren }): JSX.Element {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function StatusBadge({ status }: { status: BadgeStatus }): JSX.Element {
  const [label, tone, icon] = STATUS_STYLES[status];
  return (
    <Badge tone={tone}>
      <Icon name={icon} />
      {label}
    </Badge>
  );
}

export function AttentionBadge(): JSX.Element {
  return (
    <Badge tone="critical">
      <Icon name="warning" />
      Needs attention
    </Badge>
  );
}

export function SeverityBadge({ severity }: { severity?: Severity | null }): JSX.Element | null {
  return severity ? <Badge tone={SEVERITY_TONES[severity]}>{severity}</Badge> : null;
}

/** The icon and the hidden text indicate whether `label` agrees with `verdict`. */
export function LabelBadge({ label, verdict }: Pick<Result, 'label' | 'verdict'>): JSX.Element | null {
  if (!label) return null;
  const isAgreement = isSameVerdict(label, verdict ?? '');
  return (
    <Badge tone={isAgreement ? 'success' : 'caution'}>
      <Icon name={isAgreement ? 'check' : 'review'} />
      <span class="visually-hidden">{isAgreement ? 'Confirmed as' : 'Labelled as'} </span>
      <span class="truncate">{label}</span>
    </Badge>
  );
}

export function TenantBadge({ tenant }: { tenant?: string }): JSX.Element | null {
  return tenant ? <Badge>Tenant {tenant}</Badge> : null;
}

export function ModeBadges({
  scripted,
  dryRun,
  reusedFrom,
}: Pick<Result, 'scripted' | 'dryRun' | 'reusedFrom'>): JSX.Element {
  return (
    <>
      {scripted && <Badge>Scripted</Badge>}
      {dryRun && <Badge tone="accent">Dry run</Badge>}
      {reusedFrom && <Badge>Reused</Badge>}
    </>
  );
}
