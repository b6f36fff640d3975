import type { IncomingHttpHeaders } from 'node:http';
import type { Json, JsonObject, JsonSchema } from '../core/util/json.ts';

/** The model's replies: an ordered list, or a function that is called for each request. */
export type Script = ObjectScript | ((request: RecordedRequest) => ScriptedReply | Promise<ScriptedReply>);

/** A script whose strings may contain `{{ JMESPath }}` over `input`, `context`, `alert`, `results`, `last` and `step`. */
export interface ObjectScript {
  /** A request whose history has n assistant turns gets `replies[n]`. */
  replies: ScriptedReply[];
  /** Restarts after the last reply. A chat needs this, since the turns of earlier runs in a session also count. */
  cycle?: boolean;
  /** The reply to each tool that calls a model of its own, by the tool's name. */
  tools?: Record<string, ScriptedReply>;
}

/** One turn of the model, or a failure of the service. */
export interface ScriptedReply {
  text?: string;
  /** A structured answer: sent as text, or as the tool's input when the request forces a tool. */
  json?: Json;
  calls?: ScriptedCall[];
  /** Sent as a signed block. A later request is rejected if the block or anything before it has changed. */
  reasoning?: string;
  /** Ends the turn as the output limit or a refusal would. */
  stop?: 'truncated' | 'refused';
  /** The tier that the reply reports. Defaults to the requested tier. */
  serviceTier?: string;
  /** Fails the request with the service's own status and error. `no_capacity` fails only a request for the flex tier. */
  error?: ScriptedError;
  /** The number of requests per URL that fail with `error` before this reply is returned. Unlimited by default. */
  times?: number;
  /** In `replies`, the number of consecutive steps that use this reply. */
  repeat?: number;
  /** The delay before the response. */
  delayMs?: number;
}

/** A call of a tool, which need not be one that the request offers. */
export interface ScriptedCall {
  tool: string;
  /** The arguments, `{}` by default. A string is sent as their raw text, so it may be invalid JSON. */
  input?: Json;
  /**
   * In an object script, a JMESPath expression without braces. The call is omitted if it evaluates to false or null.
   */
  if?: string;
}

/** The error kinds that the scripted model can return. */
export type ScriptedError = 'throttled' | 'unavailable' | 'auth' | 'access' | 'quota' | 'context_full' | 'no_capacity';

/** A request to the model, in the same form for every protocol. */
export interface RecordedRequest {
  protocol: 'bedrock' | 'responses' | 'chat' | 'anthropic';
  model: string;
  stream: boolean;
  /** The requested tier, if the request specifies one: `default`, `flex` or `priority`. */
  serviceTier?: string;
  /** Empty when there is no system prompt. */
  system: string;
  tools: RecordedTool[];
  messages: RecordedMessage[];
  /** Every tool result in the request, in call order. */
  results: RecordedResult[];
  /** Every image, audio file and document that was sent in native format, in order. */
  files: RecordedFile[];
  /** The number of assistant turns in the history, plus one. A summary counts as the turns that it replaced. */
  step: number;
  /** Whether a compaction asks for a summary of the history. */
  isSummaryRequest: boolean;
  /** All the text of the request: tools, system prompt, messages, arguments and results. */
  prompt: string;
  /** The tool that sent the request, if its URL came from `urlFor({ tool })`. */
  tool?: string;
  /** The parsed request body, in the protocol's own format. */
  body: JsonObject;
  headers: IncomingHttpHeaders;
}

/** A file as the model received it. A file that was referenced by URL has an empty `mediaType` and `bytes`. */
export interface RecordedFile {
  mediaType: string;
  bytes: Buffer;
  /** Defined if the protocol has a file name field. */
  name?: string;
}

/** A tool as it was offered to the model. */
export interface RecordedTool {
  name: string;
  description: string;
  parameters: JsonSchema;
}

/** One turn. Tool results belong to the user turn that follows their calls. */
export interface RecordedMessage {
  role: 'user' | 'assistant';
  text: string;
  calls: { tool: string; input: Json }[];
  results: RecordedResult[];
}

/** A tool result as the model received it. */
export interface RecordedResult {
  text: string;
  /** The parsed value of `text` if it is JSON, and otherwise `text`. */
  value: Json;
  /** Always false on OpenAI's protocols, which have no such flag. */
  isError: boolean;
}
