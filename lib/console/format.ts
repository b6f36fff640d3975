import type { Json } from '../core/util/json.ts';
import { toVisibleJson } from '../core/util/visible-json.ts';

const integerFormat = new Intl.NumberFormat('en');
const percentFormat = new Intl.NumberFormat('en', {
  style: 'percent',
  maximumFractionDigits: 1,
  roundingMode: 'floor',
});
const dateTimeFormat = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium' });
const relativeTimeFormat = new Intl.RelativeTimeFormat('en');
const TIME_UNITS = [
  ['day', 86_400_000],
  ['hour', 3_600_000],
  ['minute', 60_000],
] as const;

export const formatInteger = (value: number): string => integerFormat.format(value);
export const formatCountWithNoun = (value: number, noun: string): string =>
  `${formatInteger(value)} ${noun}${value === 1 ? '' : 's'}`;
export const formatDateTime = (isoTime: string): string => dateTimeFormat.format(new Date(isoTime));

export function formatRelativeTime(isoTime: string): string {
  const offsetMs = Date.parse(isoTime) - Date.now();
  const unit = TIME_UNITS.find(([, unitMs]) => Math.abs(offsetMs) >= unitMs);
  if (!unit) return offsetMs > 1000 ? 'in under a minute' : 'just now';
  return relativeTimeFormat.format(Math.round(offsetMs / unit[1]), unit[0]);
}

export function formatElapsedTime(elapsedMs: number): string {
  if (elapsedMs < 1000) return `${Math.round(elapsedMs)} ms`;
  if (elapsedMs < 60_000) return `${(elapsedMs / 1000).toFixed(1)} s`;
  const minutes = Math.floor(elapsedMs / 60_000);
  return minutes < 60
    ? `${minutes} min ${Math.floor(elapsedMs / 1000) % 60} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function formatCostUsd(usd: number | null): string {
  if (usd === null) return 'No price';
  if (usd > 0 && usd < 0.0001) return '<$0.0001';
  return `$${usd.toFixed(usd > 0 && usd < 1 ? 4 : 2)}`;
}

const NO_VALUE = '–';

export function formatOptionalTime(elapsedMs?: number | null): string {
  return typeof elapsedMs === 'number' ? formatElapsedTime(elapsedMs) : NO_VALUE;
}

/** Rounds down, so that only a `fraction` of 1 is 100%. */
export function formatFraction(fraction: number | null): string {
  return fraction === null ? NO_VALUE : percentFormat.format(fraction);
}

export function formatByteSize(bytes: number): string {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 1e6 ? `${(bytes / 1000).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

export const formatIndentedJson = (value: Json): string => toVisibleJson(value, 2);
