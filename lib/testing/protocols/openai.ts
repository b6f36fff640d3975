/** Code that the Responses and Chat Completions protocols share. */
import { MEDIA_TYPE_BY_KIND } from '../../io/documents/kinds.ts';
import { createAttachmentBlock, createDataUrlBlock } from '../attachments.ts';
import type { ConversationBlock } from '../conversation.ts';
import type { ScriptedError } from '../script.ts';
import { createJsonWireResponse, type WireProtocol, type WireResponse } from './protocol.ts';

const INVALID_REQUEST = 'invalid_request_error';

const ERROR_RESPONSES: Record<ScriptedError, Parameters<typeof createErrorResponse>> = {
  throttled: [429, 'requests', 'rate_limit_exceeded', 'Rate limit reached for requests.'],
  unavailable: [503, 'server_error', null, 'The server is overloaded. Please try again later.'],
  no_capacity: [429, 'resource_unavailable', 'resource_unavailable', 'The flex tier has no capacity.'],
  auth: [401, INVALID_REQUEST, 'invalid_api_key', 'Incorrect API key provided.'],
  access: [403, INVALID_REQUEST, 'model_not_found', 'Your project does not have access to this model.'],
  quota: [429, 'insufficient_quota', 'insufficient_quota', 'You exceeded your current quota.'],
  context_full: [
    400,
    INVALID_REQUEST,
    'context_length_exceeded',
    'Your input exceeds the context window of this model.',
  ],
};

export const openAiService: Pick<WireProtocol, 'caching' | 'buildRejection' | 'buildErrorResponse'> = {
  caching: 'automatic',
  buildRejection: (message) => createErrorResponse(400, INVALID_REQUEST, null, message),
  buildErrorResponse: (error) => createErrorResponse(...ERROR_RESPONSES[error]),
};

function createErrorResponse(status: number, type: string, code: string | null, message: string): WireResponse {
  return createJsonWireResponse(status, { error: { message, type, param: null, code } });
}

type NamedFile = { filename?: string; file_data?: string };

interface OpenAiContentPart extends NamedFile {
  type: string;
  text?: string | null;
  refusal?: string;
  image_url?: string | { url: string };
  input_audio?: { data: string; format: 'mp3' | 'wav' };
  file?: NamedFile;
}

export type OpenAiContent = string | OpenAiContentPart[] | null | undefined;

export function readContent(content: OpenAiContent): ConversationBlock[] {
  if (typeof content === 'string') return [{ type: 'text', text: content }];
  return (content ?? []).map((part) => {
    const text = part.text ?? part.refusal;
    return text === undefined ? readFileBlock(part) : { type: 'text', text };
  });
}

function readFileBlock({ image_url: image, input_audio: audio, file, ...part }: OpenAiContentPart): ConversationBlock {
  if (audio) return createAttachmentBlock(MEDIA_TYPE_BY_KIND[audio.format], audio.data);
  if (image) return createDataUrlBlock(typeof image === 'string' ? image : image.url);
  const { file_data, filename } = file ?? part;
  return createDataUrlBlock(file_data, filename);
}

/** Returns the requested tier. `auto` leaves the choice to the service, and `fast` is another name for `priority`. */
export function readServiceTier(tier: string | null | undefined): string | undefined {
  if (!tier || tier === 'auto') return undefined;
  return tier === 'fast' ? 'priority' : tier;
}

export function isSystemRole(role: string): boolean {
  return role === 'system' || role === 'developer';
}

export function getEpochSeconds(): number {
  return Math.floor(Date.now() / 1000);
}
