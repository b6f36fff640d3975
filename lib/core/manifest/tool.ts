import type { JsonSchema } from '../util/json.ts';
import type { ResourceRequirement, SecretRef } from './requirements.ts';
import type { Reference, Template, TextTemplate } from './template.ts';

/** The tool definition that is sent to a model. */
export interface ToolSpec {
  name: string;
  description: string;
  /** An object schema, without the `fixed` parameters. */
  parameters: JsonSchema;
}

export type ToolEffect = 'read' | 'write';

/** A channel in which a Slack app posts approval requests with Approve and Deny buttons. */
export interface SlackTarget {
  channel: string;
  token: SecretRef;
  signingSecret: SecretRef;
  /** The ids of the Slack users who may decide. */
  approvers: string[];
  baseUrl?: string;
  allowPrivate?: boolean;
}

/** An SNS topic or a webhook, which receives a one-way JSON notification. */
export type JsonTarget = ({ sns: string } | { webhook: string | SecretRef; allowPrivate?: boolean }) & {
  /** Adds a signed link whose holder can approve or deny the call. */
  link?: boolean;
};

/** The destination of the notification that a call is waiting for approval. */
export type NotificationTarget = JsonTarget | { slack: SlackTarget };

export interface ApprovalPolicy {
  /** `writes`, the default, requires approval unless the tool's effect is known to be `read`. */
  when: 'always' | 'writes' | 'never';
  /** JMESPath over the run's scope, `args` and `results`. Approval is waived if it evaluates to exactly `true`. */
  unless?: string;
  /** Text for the approver, over the run's scope and the call's `args`. */
  message?: TextTemplate;
  notify: NotificationTarget[];
  expiresInMs: number;
}

/** A compiled tool. It is serializable as JSON. */
export interface Tool<Config = unknown> extends ToolSpec {
  /** The key of its runner in `lib/tools/runners.ts`. */
  runner: string;
  /** JSON that only the runner interprets. */
  config: Config;
  /** A hash of the definition's keys that affect a call. It excludes values from Stepagent or a library. */
  definitionHash: string;
  /** The hash of the tool's code asset in release 0.1.0, whose stored fingerprints include it. */
  format1Asset?: string;
  /** Marks a placeholder for the tools that its runner discovers when a run starts. It is not offered to the model. */
  discovers?: boolean;
  /** The tool is offered only in runs that start with stored results, or can receive them with a message. */
  onlyForStored?: boolean;
  /** The model may send a query with each read, and then receives the query's value instead of the result. */
  isQueryable?: boolean;
  /** A call that succeeds ends the run, and its `summary` argument is the answer. */
  ends?: boolean;
  /** Arguments that come from the definition. They override model arguments of the same name. */
  fixed: Record<string, Template>;
  /** The only arguments that its runner sends, if it does not forward all that `parameters` accepts. */
  argumentNames?: string[];
  /** The keys of `fixed` that belong to other tools of the same definition, and are not sent. */
  unusedFixed?: string[];
  /** The arguments whose `default` only documents the server-side default, and is not sent. */
  serverDefaults?: string[];
  /** The argument that contains a URL on any host, through which a model could exfiltrate data. */
  urlArgument?: string;
  /** The references in `config` that read only the input or context, so that a run can be rejected before any cost. */
  references?: Reference[];
  /** A later step attaches this step's result, so a body with a binary type is saved as a file even if it is text. */
  isAttached?: boolean;
  /** The names under `results` by which an `approval.unless` reads this tool's results. */
  resultNames?: string[];
  /** JMESPath over the result, before any `select`. A call fails if its result does not satisfy it. */
  successIf?: string;
  effect: ToolEffect;
  /** A dry run executes this tool's writes. `dryRun: false` sets it. */
  runsInDryRun?: boolean;
  approval: ApprovalPolicy;
  timeoutMs: number;
  onError: 'continue' | 'fail';
  needs: ResourceRequirement[];
}

export function canRequireApproval({ approval, effect }: Pick<Tool, 'approval' | 'effect'>): boolean {
  return approval.when === 'always' || (approval.when === 'writes' && effect === 'write');
}

/** Whether a dry run records the calls of `tool` instead of executing them. */
export function isSkippedInDryRun({ effect, runsInDryRun }: Tool): boolean {
  return effect === 'write' && !runsInDryRun;
}

export function listSlackTargets({ approval }: Tool): SlackTarget[] {
  return approval.notify.flatMap((target) => ('slack' in target ? [target.slack] : []));
}

export type FileReference = { file: string; name: string; mediaType: string; bytes: number };
