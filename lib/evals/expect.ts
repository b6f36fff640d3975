import { evaluateQuery } from '../core/templates/query.ts';
import { formatValuePath } from '../core/templates/syntax.ts';
import { type Json, stringifyJson } from '../core/util/json.ts';
import { truncateText } from '../core/util/text.ts';
import type { CallTrace, RunResult } from '../runs/projections/result.ts';
import { findDifferences, matchesExpectedValue } from './match.ts';
import { type Expectation, type ExpectedCall, toArray, toExpectedCall } from './schema.ts';

const MAX_DISPLAY_CHARS = 1000;

export interface ExpectationFailure {
  message: string;
  expected?: string;
  actual?: string;
}

/** A call of the run, or of one of a workflow's agents. */
export interface ObservedCall extends Pick<CallTrace, 'tool' | 'status' | 'output' | 'waivedBy'> {
  args: Json;
  /** Test files read this name in `expect.that`. */
  ran: boolean;
}

export type ObservedRun = RunResult & { calls: ObservedCall[] };

export function formatValue(value: unknown): string {
  return value === undefined ? 'nothing' : truncateText(stringifyJson(value), MAX_DISPLAY_CHARS);
}

/** Evaluates the JMESPath `expression` against the run result and its `calls`. */
export function queryObservedRun(expression: string, observedRun: ObservedRun): Json {
  return evaluateQuery(expression, observedRun as unknown as Json);
}

export function describeRunStatus({ status, stopReason, error, pending }: RunResult): string {
  const pendingText = pending.map(({ tool }) => (tool ? `a decision on ${tool}` : 'a message')).join(', ');
  if (pendingText) return `${status} for ${pendingText}`;
  if (error) return `${status}: ${truncateText(error.message, MAX_DISPLAY_CHARS)}`;
  return status === 'incomplete' ? `${status} (${stopReason})` : status;
}

export function hasStatus({ status }: RunResult, expected: Expectation['status']): boolean {
  return toArray<string>(expected).includes(status);
}

export function checkExpectation(expectation: Expectation, observedRun: ObservedRun): ExpectationFailure[] {
  const {
    status,
    output,
    that: assertions,
    text,
    notText: forbiddenTexts,
    called: expectedCalls = [],
    notCalled: forbiddenCalls = [],
    maxCostUsd,
  } = expectation;
  const { costUsd } = observedRun.usage;
  const actualText = formatValue(observedRun.text);
  const failures: (ExpectationFailure | false)[] = [
    status !== undefined &&
      !hasStatus(observedRun, status) && {
        message: 'status',
        expected: toArray(status).join(' or '),
        actual: describeRunStatus(observedRun),
      },
    ...(output === undefined ? [] : findDifferences(output, observedRun.output, ['output'])).map((difference) => ({
      message: formatValuePath(difference.path),
      expected: formatValue(difference.expected),
      actual: formatValue(difference.actual),
    })),
    ...toArray(assertions).map((expression) => checkAssertion(expression, observedRun)),
    ...toArray(text).map(
      (substring) =>
        !observedRun.text.includes(substring) && {
          message: 'text',
          expected: `to contain ${formatValue(substring)}`,
          actual: actualText,
        },
    ),
    ...toArray(forbiddenTexts).map(
      (substring) =>
        observedRun.text.includes(substring) && {
          message: 'text',
          expected: `not to contain ${formatValue(substring)}`,
          actual: actualText,
        },
    ),
    ...expectedCalls.map((call) => checkExpectedCalls(toExpectedCall(call), observedRun.calls)),
    ...forbiddenCalls.map((call) => checkForbiddenCalls(toExpectedCall(call), observedRun.calls)),
    maxCostUsd !== undefined &&
      (costUsd === null || costUsd > maxCostUsd) && {
        message: 'cost',
        expected: `at most $${maxCostUsd}`,
        actual: costUsd === null ? 'unknown: set a price on the model' : `$${costUsd}`,
      },
  ];
  return failures.filter((failure) => failure !== false);
}

function checkAssertion(expression: string, observedRun: ObservedRun): ExpectationFailure | false {
  try {
    const value = queryObservedRun(expression, observedRun);
    const actual = `${formatValue(value)}, with the output ${formatValue(observedRun.output ?? observedRun.text)}`;
    return value !== true && { message: expression, expected: 'true', actual };
  } catch (error) {
    return { message: expression, expected: 'true', actual: (error as Error).message };
  }
}

function findMatchingCalls({ tool, args, status }: ExpectedCall, calls: ObservedCall[]): ObservedCall[] {
  return calls.filter(
    (call) => call.tool === tool && matchesExpectedValue(args, call.args) && matchesExpectedValue(status, call.status),
  );
}

/** A rejected or denied call is counted only if `expected.status` matches it. */
function checkExpectedCalls(expected: ExpectedCall, calls: ObservedCall[]): ExpectationFailure | false {
  const { tool, times: expectedCount, status } = expected;
  const matchCount = findMatchingCalls(expected, calls).filter(({ ran }) => ran || status).length;
  if (expectedCount === undefined ? matchCount > 0 : matchCount === expectedCount) return false;
  const toolCalls = calls.filter((call) => call.tool === tool);
  const expectedCountText = expectedCount === undefined ? 'a call' : `exactly ${expectedCount}`;
  return {
    message: `calls of ${tool}`,
    expected: `${expectedCountText}${formatCallDetails(expected)}`,
    actual: formatCalls(toolCalls.length > 0 ? toolCalls : calls),
  };
}

/** Fails if a matching call was requested, even if it never ran. */
function checkForbiddenCalls(forbiddenCall: ExpectedCall, calls: ObservedCall[]): ExpectationFailure | false {
  const matchingCalls = findMatchingCalls(forbiddenCall, calls);
  const message = `calls of ${forbiddenCall.tool}`;
  return (
    matchingCalls.length > 0 && {
      message,
      expected: `none${formatCallDetails(forbiddenCall)}`,
      actual: formatCalls(matchingCalls),
    }
  );
}

function formatCallDetails({ args, status }: ExpectedCall): string {
  return `${args ? ` with ${formatValue(args)}` : ''}${status ? ` (${status})` : ''}`;
}

function formatCalls(calls: ObservedCall[]): string {
  const descriptions = calls.map(({ tool, args, status, output }) => {
    const outcome = status === 'error' ? `error: ${formatValue(output)}` : status;
    return `${tool} ${formatValue(args)} (${outcome})`;
  });
  return truncateText(descriptions.join('; '), 2 * MAX_DISPLAY_CHARS) || 'no calls';
}
