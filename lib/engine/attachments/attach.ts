import type { ModelConfig } from '../../core/manifest/model.ts';
import type { TextTemplate } from '../../core/manifest/template.ts';
import type { Masker } from '../../core/masking/masker.ts';
import { createUserMessage } from '../../core/messages/messages.ts';
import { estimateTextTokens } from '../../core/messages/tokens.ts';
import type { Json } from '../../core/util/json.ts';
import { detectFileKind } from '../../io/documents/detect-kind.ts';
import { DocumentReadError, type ExtractedDocument, type SourceFile } from '../../io/documents/document.ts';
import { createNoTextError, readDocument } from '../../io/documents/index.ts';
import { isDocumentKind, isDocumentName } from '../../io/documents/kinds.ts';
import { getModelCapabilities } from '../../models/capabilities.ts';
import { isAcceptedType, type LoadedFile, listFileParts } from '../../models/files.ts';
import type { TenantAccess } from '../../runs/files/files.ts';
import type { AttachedContent } from '../../runs/log/records.ts';
import type { Run } from '../../runs/log/run.ts';
import { getMasker } from '../../runs/masking/views.ts';
import type { Stores } from '../../runs/stores.ts';
import { readOwner } from '../../runs/tenants/tenant.ts';
import { InvalidInputError } from '../lifecycle/input.ts';
import { maskDocument } from './document-content.ts';
import { findAttachments, loadAttachment } from './files.ts';
import { buildFileParts } from './message-parts.ts';
import { findNativeRejectionReason, toNativeFile } from './native-files.ts';

/** Longer text is stored instead of inlined, because inlined text is billed again in every model call. */
const MAX_INLINE_CHARS = 60_000;
const MIN_INLINE_CHARS = 300;
/** The fraction of the remaining tokens for files with text. The rest is for tool results and replies. */
const TEXT_TOKEN_FRACTION = 0.5;
/** The fraction of the remaining tokens for files that can only be sent in native format. */
const MAX_TOKEN_FRACTION = 0.9;

/** The files sent in native format, including those of earlier messages, and the remaining token count. */
interface AttachmentBudget {
  files: LoadedFile[];
  remainingTokens: number;
}

interface ParsedAttachment {
  source: SourceFile;
  nativeFile: LoadedFile;
  document?: ExtractedDocument;
  /** Whether the extracted text has masked values, in which case the original file must not be sent. */
  isMasked?: boolean;
}

/** Converts `files`, which are ids or file references, to message parts. Throws {@link InvalidInputError}. */
export function buildAttachmentParts(
  stores: Stores,
  run: Run,
  model: ModelConfig,
  files: Json[],
  remainingTokens: number,
): Promise<AttachedContent> {
  return wrapDocumentErrors(async () => {
    const attachments: ParsedAttachment[] = [];
    // A run from release 0.1.0 stored no template, so its tenant is derived by the default rule.
    const findTemplate = (): TextTemplate | undefined => run.created.keys?.tenantTemplate;
    const { caller, tenantKey } = await readOwner(stores.runs, run, findTemplate);
    for (const storedFile of await findAttachments(stores, caller, files, { tenantKey, findTemplate })) {
      attachments.push(await parseAttachment(await loadAttachment(stores, storedFile), getMasker(run)));
    }
    const budget: AttachmentBudget = {
      files: await loadPreviousFiles(stores, run),
      remainingTokens: remainingTokens * MAX_TOKEN_FRACTION,
    };
    // Reserve tokens for files without extractable text first: they can only be sent in native format.
    const textAttachments = attachments.filter(({ document }) => document?.text);
    for (const file of attachments.filter((attachment) => !textAttachments.includes(attachment))) {
      const rejectionReason = tryAddNativeFile(budget, file.nativeFile, model);
      if (rejectionReason) throw createAttachmentError(file, rejectionReason, model);
    }
    const tokensPerFile = (budget.remainingTokens * TEXT_TOKEN_FRACTION) / textAttachments.length;
    const sampleText = textAttachments.map(({ document }) => document?.text.slice(0, MAX_INLINE_CHARS)).join('');
    const charsPerToken = sampleText.length / estimateTextTokens(sampleText);
    const maxChars = Math.floor(Math.max(MIN_INLINE_CHARS, Math.min(MAX_INLINE_CHARS, tokensPerFile * charsPerToken)));
    for (const { nativeFile, document, isMasked } of textAttachments) {
      // Extracted text omits scanned pages, so a file with such pages may exceed `maxChars`.
      const isWithinInlineLimit = document?.pages?.textlessCount || (document?.text.length ?? 0) <= maxChars;
      if (isWithinInlineLimit && !isMasked && nativeFile.tokens <= tokensPerFile)
        tryAddNativeFile(budget, nativeFile, model);
    }
    const fileContents = attachments.map(({ nativeFile, document }) =>
      document && !budget.files.includes(nativeFile) ? { name: nativeFile.name, document } : nativeFile,
    );
    return buildFileParts(stores, run, fileContents, maxChars);
  });
}

/** Runs the checks on `ids` that need no document parsing. Throws {@link InvalidInputError}. */
export function validateAttachments(
  stores: Stores,
  caller: string,
  model: ModelConfig,
  ids: string[],
  access: TenantAccess = {},
): Promise<void> {
  return wrapDocumentErrors(async () => {
    const budget: AttachmentBudget = { files: [], remainingTokens: Infinity };
    for (const storedFile of await findAttachments(stores, caller, ids, access)) {
      if (isDocumentName(storedFile.name)) continue;
      const source = await loadAttachment(stores, storedFile);
      const kind = await detectFileKind(source);
      const nativeFile = toNativeFile(source, kind);
      const rejectionReason = !isDocumentKind(kind) && tryAddNativeFile(budget, nativeFile, model);
      if (rejectionReason) throw createAttachmentError({ source, nativeFile }, rejectionReason, model);
    }
  });
}

async function wrapDocumentErrors<T>(operation: () => Promise<T>): Promise<T> {
  try {
    return await operation();
  } catch (error) {
    throw error instanceof DocumentReadError ? new InvalidInputError(error.message, { cause: error }) : error;
  }
}

async function parseAttachment(file: SourceFile, masker: Masker): Promise<ParsedAttachment> {
  const kind = await detectFileKind(file);
  const source = { ...file, name: masker.maskValues(file.name) };
  if (!isDocumentKind(kind)) return { source, nativeFile: toNativeFile(source, kind) };
  const unmaskedDocument = await readDocument(source, kind);
  const document = maskDocument(source.name, unmaskedDocument, masker);
  if (!document.text && !document.pages) throw createNoTextError(source, document);
  const tokens = estimateTextTokens(document.text);
  const isMasked = document.text !== unmaskedDocument.text;
  return { source, document, isMasked, nativeFile: toNativeFile(source, kind, { ...document, tokens }) };
}

/** Adds `file` to `budget`, or returns the reason why it cannot be sent in native format. */
function tryAddNativeFile(budget: AttachmentBudget, file: LoadedFile, model: ModelConfig): string | undefined {
  const tokenLimitReason =
    file.tokens > budget.remainingTokens
      ? `the context window of ${model.id} has too few tokens left for it`
      : undefined;
  const rejectionReason = findNativeRejectionReason(file, budget.files, model) ?? tokenLimitReason;
  if (rejectionReason) return rejectionReason;
  budget.files.push(file);
  budget.remainingTokens -= file.tokens;
  return undefined;
}

function createAttachmentError(
  { source, document, nativeFile }: ParsedAttachment,
  rejectionReason: string,
  model: ModelConfig,
): InvalidInputError {
  const reason = document ? `it is a scan with no text, and ${rejectionReason}` : rejectionReason;
  const isUnsupportedType = [model, ...model.fallback].some(
    (config) => !isAcceptedType(nativeFile, getModelCapabilities(config)),
  );
  const suggestion = isUnsupportedType
    ? 'Use a model that supports this file type or, if this model supports it, add the type to `accepts`'
    : 'Send fewer or smaller files';
  return new InvalidInputError(
    `Cannot attach ${source.name}: ${reason}. ${suggestion}${document ? '; or run OCR on it' : ''}.`,
  );
}

/**
 * Loads the native files already in the conversation. If `turns` is empty, files of earlier session turns are excluded,
 * so that new files take priority. Otherwise they are included, because content sent to the model must not change.
 */
function loadPreviousFiles(stores: Stores, { agentSnapshot, userMessages, turns, calls }: Run): Promise<LoadedFile[]> {
  const results = [...calls.values()].map(({ result }) => result);
  const currentRunMessages = [agentSnapshot, ...userMessages, ...results].map((message) =>
    createUserMessage('', message?.attached?.parts),
  );
  const parts = listFileParts([
    ...(turns.length > 0 ? (agentSnapshot?.earlier?.messages ?? []) : []),
    ...currentRunMessages,
  ]);
  return Promise.all(parts.map(async (part) => ({ ...part, bytes: await stores.blobs.get(part.blob) })));
}
