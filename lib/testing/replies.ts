import type { TemplateScope } from '../core/manifest/template.ts';
import { RUN_SCOPE_NAMES } from '../core/manifest/template.ts';
import { checkCondition, compileTemplate, type TemplateOptions } from '../core/templates/compile.ts';
import { evaluateQuery } from '../core/templates/query.ts';
import { renderValue } from '../core/templates/render.ts';
import type { ValuePath } from '../core/templates/syntax.ts';
import { type Json, toText } from '../core/util/json.ts';
import type { ObjectScript, RecordedRequest, ScriptedCall, ScriptedReply } from './script.ts';

const SCOPE_NAMES = [...RUN_SCOPE_NAMES, 'results', 'last', 'step'];

export const SUMMARY_REPLY: ScriptedReply = { text: 'This is a scripted summary.' };

type DiagnosticReporter = (path: ValuePath, message: string, suggestion: string) => void;
type Renderer<Value> = (scope: TemplateScope) => Value;

/** Selects the reply to `request` and renders its templates. Throws if there is no reply or a value is missing. */
export type ReplySelector = (request: RecordedRequest, scope: TemplateScope) => ScriptedReply;

export function compileReplies(script: ObjectScript, reportDiagnostic: DiagnosticReporter): ReplySelector {
  let replyCount = 0;
  const replies = script.replies.map((reply, index) => {
    replyCount += reply.repeat ?? 1;
    return { lastStep: replyCount, renderReply: compileReply(reply, ['replies', index], reportDiagnostic) };
  });
  const tools = new Map(
    Object.entries(script.tools ?? {}).map(([name, reply]) => [
      name,
      compileReply(reply, ['tools', name], reportDiagnostic),
    ]),
  );
  return ({ step, tool, results, isSummaryRequest }, scope) => {
    if (isSummaryRequest) return SUMMARY_REPLY;
    const replyNumber = script.cycle ? ((step - 1) % replyCount) + 1 : step;
    const renderReply =
      tool === undefined ? replies.find(({ lastStep }) => replyNumber <= lastStep)?.renderReply : tools.get(tool);
    if (!renderReply) {
      throw new Error(
        tool === undefined
          ? `The script has no reply ${step}: it ends after ${replyCount}. Add one to "replies".`
          : `The script has no reply for the tool "${tool}", which calls a model. Add one under "tools".`,
      );
    }
    const values = results.map((result) => result.value);
    return renderReply({ ...scope, results: values, last: values.at(-1) ?? null, step });
  };
}

function compileReply(
  reply: ScriptedReply,
  path: ValuePath,
  reportDiagnostic: DiagnosticReporter,
): Renderer<ScriptedReply> {
  if (reply.times !== undefined && !reply.error) {
    reportDiagnostic(
      [...path, 'times'],
      '"times" is the number of failed requests, and requires "error".',
      'Set "error", or use "repeat".',
    );
  }
  const [renderText, renderReasoning, renderJson] = (['text', 'reasoning', 'json'] as const).map((key) => {
    const value = reply[key];
    return value === undefined ? undefined : compileValue(value, [...path, key], reportDiagnostic);
  });
  const callRenderers = (reply.calls ?? []).map((call, index) =>
    compileCall(call, [...path, 'calls', index], reportDiagnostic),
  );
  return (scope) => ({
    ...reply,
    text: renderText && toText(renderText(scope)),
    reasoning: renderReasoning && toText(renderReasoning(scope)),
    json: renderJson?.(scope),
    calls: callRenderers.flatMap((renderCall) => renderCall(scope)),
  });
}

function compileCall(
  call: ScriptedCall,
  path: ValuePath,
  reportDiagnostic: DiagnosticReporter,
): Renderer<ScriptedCall[]> {
  if (call.if !== undefined) checkCondition(call.if, createTemplateOptions([...path, 'if'], reportDiagnostic));
  const renderTool = compileValue(call.tool, [...path, 'tool'], reportDiagnostic);
  const renderInput = compileValue(call.input === undefined ? {} : call.input, [...path, 'input'], reportDiagnostic);
  return (scope) => {
    const condition = call.if === undefined || evaluateQuery(call.if, scope);
    return condition === false || condition === null
      ? []
      : [{ tool: toText(renderTool(scope)), input: renderInput(scope) }];
  };
}

function compileValue(value: Json, path: ValuePath, reportDiagnostic: DiagnosticReporter): Renderer<Json> {
  const template = compileTemplate(value, createTemplateOptions(path, reportDiagnostic));
  return (scope) => renderValue(template, scope);
}

function createTemplateOptions(path: ValuePath, reportDiagnostic: DiagnosticReporter): TemplateOptions {
  return {
    names: SCOPE_NAMES,
    reportDiagnostic: (message, suggestion, location) =>
      reportDiagnostic([...path, ...(location?.path ?? [])], message, suggestion),
  };
}
