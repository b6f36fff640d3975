import type { ApprovalsQuery } from '../api/contract/approvals.ts';
import type { Conversation, ConversationPage } from '../api/contract/conversations.ts';
import type { Incident, IncidentPage, IncidentsQuery } from '../api/contract/incidents.ts';
import { MAX_DIRECT_FILE_BYTES } from '../api/contract/limits.ts';
import type { Report, ReportQuery } from '../api/contract/report.ts';
import type { RouteId } from '../api/contract/routes.ts';
import type {
  Decision,
  FeedbackRequest,
  MessageRequest,
  PageQuery,
  Resolution,
  RunsQuery,
  StartRequest,
} from '../api/contract/schemas.ts';
import type {
  AgentInfo,
  AlertPage,
  ApprovalPage,
  Result,
  RunEvent,
  RunPage,
  Session,
  StoredRunInput,
  TenantDeletionProgress,
} from '../api/contract/types.ts';
import type { Approval } from '../core/approvals/approval.ts';
import type { FileReference } from '../core/manifest/tool.ts';
import { type Json, type JsonObject, stringifyJson } from '../core/util/json.ts';
import type { CallTrace } from '../runs/projections/result.ts';
import type { Delivery, DeliveryOptions } from '../triggers/deliver.ts';
import { type EventOptions, followEvents } from './events.ts';
import { type ClientOptions, type RequestParts, Transport } from './transport.ts';

export type { Incident, IncidentPage, IncidentSummary, IncidentsQuery } from '../api/contract/incidents.ts';
export type { Report, ReportQuery, ReportTotals } from '../api/contract/report.ts';
export type * from '../api/contract/types.ts';
export type { StoredAlert } from '../runs/alerts.ts';
export type { Feedback } from '../runs/projections/feedback.ts';
export type { StepTrace } from '../runs/projections/result.ts';
export type { RunSummary } from '../runs/projections/summaries.ts';
export type { TimelineEntry } from '../runs/projections/timeline.ts';
export { ApiError } from './error.ts';
export type {
  Approval,
  ApprovalsQuery,
  CallTrace,
  ClientOptions,
  Conversation,
  ConversationPage,
  Decision,
  Delivery,
  DeliveryOptions,
  EventOptions,
  FeedbackRequest,
  FileReference,
  MessageRequest,
  Resolution,
  RunsQuery,
  StartRequest,
};

export interface WaitOptions {
  /** Seconds to wait for the run to end or require input, up to 120. On timeout, the current result is returned. */
  wait?: number;
  signal?: AbortSignal;
}

export interface CommentOptions {
  /** The reason, which the run's `timeline` shows. */
  comment?: string;
}

export interface StartOptions extends WaitOptions {
  /** A repeated request with the same key returns the first run instead of starting another. */
  idempotencyKey?: string;
}

/** Identifies a session's owner. A caller whose context comes from its credentials needs neither field. */
export interface SessionOwner {
  tenant?: string;
  /** The values that `memory.session.id` and `tenant` read from the context of the session's runs. */
  context?: JsonObject;
}

/** A client for Stepagent's HTTP API. An error response is thrown as an `ApiError`. */
export class Client {
  readonly #transport: Transport;

  constructor(options: ClientOptions) {
    this.#transport = new Transport(options);
  }

  /** Lists both agents and workflows. */
  async listAgents(): Promise<AgentInfo[]> {
    return (await this.#requestJson<{ agents: AgentInfo[] }>('listAgents')).agents;
  }

  /** With `stream: true`, {@link events} yields the run's text incrementally. */
  runAgent(name: string, request: StartRequest = {}, options: StartOptions = {}): Promise<Result> {
    return this.#requestResult('runAgent', [name], options, request);
  }

  runWorkflow(name: string, request: StartRequest = {}, options: StartOptions = {}): Promise<Result> {
    return this.#requestResult('runWorkflow', [name], options, request);
  }

  getRun(runId: string, options: WaitOptions = {}): Promise<Result> {
    return this.#requestResult('getRun', [runId], options);
  }

  /** Returns one page of runs, newest first. Pass its `cursor` to get the next page. */
  listRuns(query: RunsQuery = {}): Promise<RunPage> {
    return this.#requestJson('listRuns', { query });
  }

  /** Returns the input, context and other values that the run was started with. */
  getInput(runId: string): Promise<StoredRunInput> {
    return this.#requestJson('getInput', { path: [runId] });
  }

  /** Returns one page of the alerts that were grouped with the run, oldest first. */
  listAlerts(runId: string, query: PageQuery = {}): Promise<AlertPage> {
    return this.#requestJson('listAlerts', { path: [runId], query });
  }

  /** Returns a call with its full output. The run's result may contain only a preview. */
  getCall(runId: string, callId: string): Promise<CallTrace> {
    return this.#requestJson('getCall', { path: [runId, callId] });
  }

  /** Yields the run's events up to `done`, and reconnects as needed. Break out of the loop to stop earlier. */
  events(runId: string, options: EventOptions = {}): AsyncGenerator<RunEvent> {
    return followEvents(this.#transport, runId, options);
  }

  /** Returns one page of the calls that are waiting for approval. */
  listApprovals(query: ApprovalsQuery = {}): Promise<ApprovalPage> {
    return this.#requestJson('listApprovals', { query });
  }

  /** Returns the approvals of a run and of its child runs, in any status, oldest first. */
  async listRunApprovals(runId: string): Promise<Approval[]> {
    return (await this.#requestJson<{ approvals: Approval[] }>('listRunApprovals', { path: [runId] })).approvals;
  }

  /** Returns an approval in any status. For a child run's `pendingId`, it has that run's `runId` and `id`. */
  getApproval(runId: string, pendingId: string): Promise<Approval> {
    return this.#requestJson('getApproval', { path: [runId, pendingId] });
  }

  decide(runId: string, pendingId: string, decision: Decision, options: WaitOptions = {}): Promise<Result> {
    return this.#requestResult('decide', [runId, pendingId], options, decision);
  }

  /** Records whether an `unknown` write succeeded. If it did, a workflow that it stopped resumes. */
  resolve(runId: string, callId: string, resolution: Resolution, options: WaitOptions = {}): Promise<Result> {
    return this.#requestResult('resolve', [runId, callId], options, resolution);
  }

  /** Records an analyst's verdict on a run. It replaces any earlier label. */
  sendFeedback(runId: string, feedback: FeedbackRequest): Promise<Result> {
    return this.#requestResult('sendFeedback', [runId], {}, feedback);
  }

  /** Returns one page of incidents, newest first. */
  listIncidents(query: IncidentsQuery = {}): Promise<IncidentPage> {
    return this.#requestJson('listIncidents', { query });
  }

  getIncident(id: string): Promise<Incident> {
    return this.#requestJson('getIncident', { path: [id] });
  }

  getReport(query: ReportQuery = {}): Promise<Report> {
    return this.#requestJson('getReport', { query });
  }

  /** Sends `message` to an interactive run that is waiting for one. A repeated `idempotencyKey` sends nothing. */
  sendMessage(runId: string, message: MessageRequest, options: StartOptions = {}): Promise<Result> {
    return this.#requestResult('sendMessage', [runId], options, message);
  }

  cancel(runId: string, { comment }: CommentOptions = {}): Promise<Result> {
    return this.#requestResult('cancel', [runId], {}, comment ? { comment } : undefined);
  }

  resume(runId: string, { comment, ...options }: WaitOptions & CommentOptions = {}): Promise<Result> {
    return this.#requestResult('resume', [runId], options, comment ? { comment } : undefined);
  }

  /** Deletes an ended run, with its blobs, its tools' files, its long-term memory entry and its child runs. */
  async deleteRun(runId: string): Promise<void> {
    await this.#transport.sendRequest('deleteRun', { path: [runId] });
  }

  /** Deletes a tenant's runs, sessions, memories and files. Repeats the request until the deletion has finished. */
  async deleteTenant(tenant: string, { signal }: { signal?: AbortSignal } = {}): Promise<void> {
    for (let cursor: string | undefined; ;) {
      const response = await this.#transport.sendRequest('deleteTenant', { path: [tenant], query: { cursor }, signal });
      if (response.status === 204) return;
      ({ cursor } = (await response.json()) as TenantDeletionProgress);
    }
  }

  getSession(agent: string, sessionId: string, owner: SessionOwner = {}): Promise<Session> {
    return this.#requestJson('getSession', { path: [agent, sessionId], query: toSessionQuery(owner) });
  }

  async deleteSession(agent: string, sessionId: string, owner: SessionOwner = {}): Promise<void> {
    await this.#transport.sendRequest('deleteSession', { path: [agent, sessionId], query: toSessionQuery(owner) });
  }

  /** Returns one page of the caller's own conversations with `agent`, newest first. */
  listConversations(agent: string, query: PageQuery = {}): Promise<ConversationPage> {
    return this.#requestJson('listConversations', { path: [agent], query });
  }

  /** Returns the conversation that includes `runId`, which the caller must have started. */
  getConversation(runId: string): Promise<Conversation> {
    return this.#requestJson('getConversation', { path: [runId] });
  }

  /** Pass the returned `file` id in `attachments`. On AWS, a large file is uploaded directly to S3. */
  async uploadFile({
    bytes,
    name,
    mediaType,
    tenant,
    idempotencyKey,
  }: {
    name: string;
    mediaType?: string;
    bytes: Uint8Array;
    /** If unset, the file belongs to the first tenant whose run attaches it. */
    tenant?: string;
    /** A repeated upload of the same file with the same key returns the same id. */
    idempotencyKey?: string;
  }): Promise<FileReference> {
    const headers = buildIdempotencyHeaders(idempotencyKey);
    const query = { name, mediaType, tenant };
    if (bytes.length > MAX_DIRECT_FILE_BYTES) {
      const response = await this.#transport.sendRequest('uploadFile', {
        query: { ...query, bytes: bytes.length },
        headers,
      });
      if (response.status === 201) {
        const { uploadUrl, ...reference } = (await response.json()) as FileReference & { uploadUrl: string };
        await this.#transport.fetch(uploadUrl, { method: 'PUT', headers: {}, body: bytes });
        return reference;
      }
    }
    return this.#requestJson('uploadFile', {
      query,
      headers: { 'content-type': 'application/octet-stream', ...headers },
      body: bytes,
    });
  }

  /** A tenant's file requires `tenant` or `runId`. With `runId`, an operator can fetch a file of that run's caller. */
  async getFile(id: string, query: { runId?: string; tenant?: string } = {}): Promise<File> {
    const response = await this.#transport.sendRequest('getFile', { path: [id], query, headers: { accept: '*/*' } });
    const encodedName = response.headers.get('content-disposition')?.split("filename*=UTF-8''")[1];
    const type = response.headers.get('content-type') ?? undefined;
    return new File([await response.blob()], encodedName ? decodeURIComponent(encodedName) : id, { type });
  }

  /** Matches `event` against every trigger, as EventBridge would. */
  async sendEvent(event: Json, { dryRun }: DeliveryOptions = {}): Promise<Delivery[]> {
    return (
      await this.#requestJson<{ deliveries: Delivery[] }>('sendEvent', { ...buildJsonParts(event), query: { dryRun } })
    ).deliveries;
  }

  /** Sends `body` unchanged. Only `headers` authenticate it: the client's credentials are not sent. */
  async webhook(
    name: string,
    body: string | Uint8Array,
    headers: Record<string, string>,
    { dryRun }: DeliveryOptions = {},
  ): Promise<Delivery[]> {
    return (
      await this.#requestJson<{ deliveries: Delivery[] }>('webhook', { path: [name], body, headers, query: { dryRun } })
    ).deliveries;
  }

  openApi(): Promise<JsonObject> {
    return this.#requestJson('openApi');
  }

  #requestResult(
    id: RouteId,
    path: string[],
    { wait, idempotencyKey, signal }: StartOptions,
    body?: object,
  ): Promise<Result> {
    const headers = buildIdempotencyHeaders(idempotencyKey);
    return this.#requestJson(id, { path, query: { wait }, signal, ...(body && buildJsonParts(body, headers)) });
  }

  async #requestJson<T>(id: RouteId, parts: RequestParts = {}): Promise<T> {
    return this.#transport.parseBody(await (await this.#transport.sendRequest(id, parts)).text());
  }
}

function toSessionQuery({ tenant, context }: SessionOwner): RequestParts['query'] {
  return { tenant, context: context && stringifyJson(context) };
}

function buildIdempotencyHeaders(idempotencyKey: string | undefined): RequestParts['headers'] {
  return idempotencyKey ? { 'idempotency-key': idempotencyKey } : undefined;
}

function buildJsonParts(body: unknown, headers?: Record<string, string>): RequestParts {
  return { body: stringifyJson(body), headers: { 'content-type': 'application/json', ...headers } };
}
