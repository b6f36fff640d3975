import { type Static, Type } from 'typebox';
import { secretRefSchema } from '../core/manifest/common-schemas.ts';
import type { CompileContext } from '../core/manifest/compile-context.ts';
import type { ResourceRequirement } from '../core/manifest/requirements.ts';
import type { NotificationTarget, SlackTarget } from '../core/manifest/tool.ts';

const TOPIC_ARN_PATTERN = /^arn:aws[a-z-]*:sns:[a-z\d-]+:\d{12}:[\w-]{1,256}(\.fifo)?$/;
const SLACK_CHANNEL_ID_PATTERN = /^[CGD][A-Z\d]{2,}$/;
const SLACK_USER_ID_PATTERN = /^[UW][A-Z\d]{2,}$/;

const targetSchema = Type.Union([
  Type.Object({ sns: Type.String(), link: Type.Optional(Type.Boolean()) }),
  Type.Object({
    webhook: Type.Union([Type.String(), secretRefSchema]),
    allowPrivate: Type.Optional(Type.Boolean()),
    link: Type.Optional(Type.Boolean()),
  }),
  Type.Object({
    slack: Type.Object({
      channel: Type.String(),
      token: secretRefSchema,
      signingSecret: secretRefSchema,
      approvers: Type.Array(Type.String()),
      baseUrl: Type.Optional(Type.String()),
      allowPrivate: Type.Optional(Type.Boolean()),
    }),
  }),
]);

export const notifySchema = Type.Union([targetSchema, Type.Array(targetSchema)]);

export function compileNotify(definition: Static<typeof notifySchema>, context: CompileContext): NotificationTarget[] {
  const targets = [definition].flat();
  for (const [index, target] of targets.entries()) {
    const targetContext = Array.isArray(definition) ? context.getChild(index) : context;
    if ('slack' in target) checkSlackTarget(target.slack, targets.slice(0, index), targetContext.getChild('slack'));
    else if ('sns' in target) checkTopicArn(target.sns, targetContext.getChild('sns'));
    else if (typeof target.webhook === 'string' && !isAllowedUrl(target.webhook, target.allowPrivate))
      targetContext
        .getChild('webhook')
        .reportDiagnostic(
          'The webhook is not an https URL.',
          'Specify an https URL, or { secret: <name> } if the URL is itself a secret.',
        );
  }
  return targets;
}

export function listTargetRequirements(target: NotificationTarget): ResourceRequirement[] {
  if ('sns' in target) return [{ kind: 'iam', actions: ['sns:Publish'], resources: [target.sns] }];
  if ('webhook' in target)
    return typeof target.webhook === 'string' ? [] : [{ kind: 'secret', name: target.webhook.secret }];
  return [
    { kind: 'secret', name: target.slack.token.secret },
    { kind: 'secret', name: target.slack.signingSecret.secret, isInbound: true },
  ];
}

function checkTopicArn(arn: string, context: CompileContext): void {
  if (TOPIC_ARN_PATTERN.test(arn)) return;
  context.reportDiagnostic(
    `"${arn}" is not the ARN of an SNS topic.`,
    'Write it as arn:aws:sns:<region>:<account>:<topic>.',
  );
}

function checkSlackTarget(
  { channel, approvers, baseUrl, allowPrivate }: SlackTarget,
  earlierTargets: NotificationTarget[],
  context: CompileContext,
): void {
  const reportChannel = context.getChild('channel').reportDiagnostic;
  if (!SLACK_CHANNEL_ID_PATTERN.test(channel))
    reportChannel(
      `"${channel}" is not a Slack channel id.`,
      "Copy the id, such as C0123456789, from the bottom of the channel's About tab.",
    );
  if (earlierTargets.some((target) => 'slack' in target && target.slack.channel === channel))
    reportChannel(`"notify" lists the Slack channel ${channel} twice.`, 'List it once, with all of its approvers.');
  const userIdSuggestion = 'List user ids, such as U0123456789. In a Slack profile, choose "Copy member ID".';
  if (approvers.length === 0)
    context
      .getChild('approvers')
      .reportDiagnostic('"approvers" is empty, so no Slack user can decide a call.', userIdSuggestion);
  for (const [index, userId] of approvers.entries())
    if (!SLACK_USER_ID_PATTERN.test(userId))
      context.getChild('approvers', index).reportDiagnostic(`"${userId}" is not a Slack user id.`, userIdSuggestion);
  if (baseUrl !== undefined && !isAllowedUrl(baseUrl, allowPrivate))
    context
      .getChild('baseUrl')
      .reportDiagnostic(
        '"baseUrl" is not an https URL.',
        'Specify an https URL, such as https://slack-gov.com/api. An http URL requires allowPrivate: true.',
      );
}

function isAllowedUrl(url: string, allowPrivate = false): boolean {
  const protocol = URL.parse(url)?.protocol;
  return protocol === 'https:' || (allowPrivate && protocol === 'http:');
}
