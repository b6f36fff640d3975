import type { FileReference } from '../../core/manifest/tool.ts';
import { type Json, stringifyJson, toText } from '../../core/util/json.ts';
import { detectFileKind } from '../../io/documents/detect-kind.ts';
import { DocumentReadError } from '../../io/documents/document.ts';
import { readDocument } from '../../io/documents/index.ts';
import { isDocumentKind } from '../../io/documents/kinds.ts';
import { buildPreview } from '../../tools/preview.ts';
import { ToolError } from '../../tools/tool-runner.ts';
import { buildAttachmentParts } from '../attachments/attach.ts';
import { extractContent, maskDocument } from '../attachments/document-content.ts';
import { getMaxInlineResultChars, getRemainingContextTokens } from '../lifecycle/context-window.ts';
import { isExternalTool } from '../policy/url-sources.ts';
import type { ToolCallMetadata, ToolInvocation } from './tool-invocation.ts';

const MIN_PREVIEW_CHARS = 300;
const MAX_PREVIEW_CHARS = 2000;

/**
 * Stores the text or rows of a file that an agent's tool saved, and appends them to the result if the tool is external.
 * This runs within the call, because only that call's masker has the secrets that a compressed file may contain.
 */
export async function storeFileContent(
  { services, deployedDefinition: { manifest }, run, tool, masker }: ToolInvocation,
  metadata: ToolCallMetadata,
  { file, name, mediaType }: FileReference,
  bytes: Uint8Array,
): Promise<void> {
  if (manifest.kind !== 'agent') return;
  const addToAppendix = (text: string): void => {
    if (isExternalTool(tool)) metadata.appendix = [metadata.appendix, text.toWellFormed()].filter(Boolean).join('\n\n');
  };
  try {
    const source = { name, mediaType, bytes };
    const kind = await detectFileKind(source);
    const document = isDocumentKind(kind) ? await readDocument(source, kind) : undefined;
    if (!document?.text)
      return addToAppendix(`${name} has no text. To receive the file, call analyse_tool_result with id "${file}".`);

    const { data, storedValue, notes } = await extractContent(name, maskDocument(name, document, masker), masker);
    const json = stringifyJson(storedValue);
    const fullOutputBlob = { blob: await services.runs.saveBlob(run, json), bytes: Buffer.byteLength(json) };
    metadata.documents = { ...metadata.documents, [file]: fullOutputBlob };
    // All files of one call share the inline size limit of its result.
    const maxChars = Math.max(
      MIN_PREVIEW_CHARS,
      getMaxInlineResultChars(run, manifest.model) - (metadata.appendix?.length ?? 0),
    );
    const content =
      json.length <= maxChars
        ? toText(storedValue)
        : buildPreview(data, {
            id: file,
            text: typeof storedValue === 'string' ? storedValue : json,
            maxChars: Math.min(maxChars, MAX_PREVIEW_CHARS),
          });
    addToAppendix([`Content of ${name}:`, notes, content].filter(Boolean).join('\n'));
  } catch (error) {
    // The download succeeded, so its file reference is still returned.
    if (!(error instanceof DocumentReadError)) throw error;
    addToAppendix(masker.maskText(error.message));
  }
}

/** Sends the model an image, a recording or a scan in native format, subject to the attachment limits. */
export async function attachFile(
  { services, deployedDefinition: { manifest }, run }: ToolInvocation,
  metadata: ToolCallMetadata,
  file: string,
): Promise<Json> {
  if (manifest.kind !== 'agent') throw new ToolError(`A workflow's step cannot read ${file}. Pass it to an agent.`);
  const { model } = manifest;
  const { parts } = await buildAttachmentParts(services, run, model, [file], getRemainingContextTokens(run, model));
  metadata.attached = { parts: [...(metadata.attached?.parts ?? []), ...parts], stored: [] };
  return 'The file follows these results.';
}
