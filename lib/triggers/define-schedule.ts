import { CronPattern } from 'croner';
import { type Static, Type } from 'typebox';
import { durationSchema } from '../core/manifest/common-schemas.ts';
import type { CompileContext } from '../core/manifest/compile-context.ts';
import type { ScheduleTrigger } from '../core/manifest/trigger.ts';
import { computeFingerprint } from '../core/util/hash.ts';
import type { Json } from '../core/util/json.ts';
import { MINUTE_MS } from '../core/util/time.ts';
import { findTimeZone } from '../tools/time/zone.ts';
import { createCron } from './schedule.ts';

const WEEKDAY_NAMES = ['SUN', 'MON', 'TUE', 'WED', 'THU', 'FRI', 'SAT'];
const CRON_SUGGESTION =
  'Specify 5 fields, such as "0 9 * * MON-FRI", or 6 in EventBridge format, such as "cron(0 9 ? * MON-FRI *)".';

type ScheduleExpressions = Pick<ScheduleTrigger, 'expression' | 'local'>;
const EMPTY_EXPRESSIONS: ScheduleExpressions = { expression: '', local: '' };

export const scheduleSchema = Type.Object({
  type: Type.Literal('schedule'),
  rate: Type.Optional(durationSchema),
  cron: Type.Optional(Type.String()),
  timezone: Type.Optional(Type.String()),
  input: Type.Optional(Type.Unknown()),
  dryRun: Type.Optional(Type.Boolean()),
});

export function compileSchedule(definition: Static<typeof scheduleSchema>, context: CompileContext): ScheduleTrigger {
  const { rate, cron } = definition;
  const input = definition.input as Json | undefined;
  let expressions = EMPTY_EXPRESSIONS;
  if (rate !== undefined && cron === undefined) expressions = compileRate(rate, context.getChild('rate'));
  else if (cron !== undefined && rate === undefined) expressions = compileCron(cron, context.getChild('cron'));
  else
    context.reportDiagnostic(
      'A schedule requires either "rate" or "cron", but not both.',
      'Specify one of them, such as rate: 15m or cron: "0 9 * * MON-FRI".',
    );
  const timezone = compileTimeZone(definition.timezone ?? 'UTC', context.getChild('timezone'));
  // `dryRun` is part of the id only if it is set, so that the ids of deployed schedules do not change.
  const id = computeFingerprint([
    expressions.expression,
    timezone,
    input,
    ...(definition.dryRun ? ['dryRun'] : []),
  ]).slice(0, 12);
  return {
    type: 'schedule',
    needs: [],
    id,
    ...expressions,
    timezone,
    ...(input !== undefined && { input }),
    ...(definition.dryRun && { dryRun: true }),
  };
}

function compileTimeZone(timeZone: string, context: CompileContext): string {
  // EventBridge Scheduler accepts no UTC offset, and its zone names are case-sensitive.
  const canonicalName = findTimeZone(timeZone);
  if (canonicalName) return canonicalName;
  context.reportDiagnostic(`"${timeZone}" is not a time zone.`, 'Specify its IANA name, such as Europe/Berlin.');
  return 'UTC';
}

function compileRate(rate: string | number, context: CompileContext): ScheduleExpressions {
  const minutes = context.parseDuration(String(rate).replace(/^rate\((.*)\)$/, '$1')) / MINUTE_MS;
  if (minutes % 1 > 0)
    context.reportDiagnostic(`${rate} is not a multiple of one minute.`, 'Use 1m or a multiple of it.');
  return { expression: `rate(${minutes} ${minutes === 1 ? 'minute' : 'minutes'})`, local: minutes };
}

function compileCron(cron: string, context: CompileContext): ScheduleExpressions {
  try {
    const expressions = translateCron(
      cron
        .trim()
        .replace(/^cron\((.*)\)$/, '$1')
        .toUpperCase()
        .split(/\s+/),
    );
    if (!createCron(expressions.local, 'UTC').nextRun()) throw new Error('it matches no future date');
    return expressions;
  } catch (error) {
    const reason = (error as Error).message.replace(/^CronPattern: |\.$/g, '');
    context.reportDiagnostic(`"${cron}" cannot be scheduled: ${reason}.`, CRON_SUGGESTION);
    return EMPTY_EXPRESSIONS;
  }
}

/** Cron numbers weekdays from 0 and EventBridge from 1. EventBridge also requires `?` in the unused day field. */
function translateCron(fields: string[]): ScheduleExpressions & { local: string } {
  const [minute, hour, day = '', month, weekday = '', year = '*'] = fields;
  const isAwsFormat = fields.length === 6;
  if (fields.length !== 5 && !isAwsFormat) throw new Error(`it has ${fields.length} fields`);
  if (isAwsFormat && (day === '?') === (weekday === '?'))
    throw new Error('with 6 fields, exactly one of day-of-month and day-of-week must be ?');
  const isWildcard = (field: string): boolean => field === '*' || field === '?';
  if (!isWildcard(day) && !isWildcard(weekday)) throw new Error('it specifies both day-of-month and day-of-week');

  const localWeekday = isAwsFormat
    ? mapWeekdayNumbers(weekday.replace(/^L$/, 'SAT'), (dayNumber) => dayNumber - 1)
    : weekday;
  const localExpression = ['0', minute, hour, day, month, localWeekday, year].join(' ').replaceAll('?', '*');
  const dayFields = isAwsFormat
    ? [day, weekday]
    : isWildcard(weekday)
      ? [day.replace('?', '*'), '?']
      : ['?', toAwsWeekday(weekday)];
  return {
    local: localExpression,
    expression: `cron(${[minute, hour, dayFields[0], month, dayFields[1], year].join(' ')})`,
  };
}

function toAwsWeekday(weekday: string): string {
  if (/[#L]/.test(weekday)) return mapWeekdayNumbers(weekday, (dayNumber) => (dayNumber % 7) + 1);
  const { dayOfWeek } = new CronPattern(`* * * * ${weekday}`, undefined, { sloppyRanges: true });
  return WEEKDAY_NAMES.filter((_, index) => dayOfWeek[index]).join(',');
}

/** Skips a number after `#` or `/`, which is a count rather than a weekday. */
function mapWeekdayNumbers(weekday: string, mapNumber: (dayNumber: number) => number): string {
  return weekday.replace(/(?<![#/\d])\d+/g, (dayNumber) => String(mapNumber(Number(dayNumber))));
}
