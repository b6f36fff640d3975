import { INPUT_DATA_INSTRUCTION, wrapInputData } from '../../core/templates/input-data.ts';
import { stringifyJson } from '../../core/util/json.ts';
import { truncateText } from '../../core/util/text.ts';
import type { ExtractedDocument } from '../../io/documents/document.ts';
import type { LoadedFile } from '../../models/files.ts';
import type { AttachedContent, StoredResult } from '../../runs/log/records.ts';
import { getAgentSnapshot, type Run } from '../../runs/log/run.ts';
import type { RunStore } from '../../runs/log/store.ts';
import { getMasker } from '../../runs/masking/views.ts';
import { listOwnResults } from '../../runs/projections/transcript.ts';
import { readEarlierRuns } from '../../runs/sessions/sessions.ts';
import type { Stores } from '../../runs/stores.ts';
import { buildPreview } from '../../tools/preview.ts';
import { extractContent } from './document-content.ts';

const PREVIEW_CHARS = 2000;
const LAST_ROW_CHARS = 300;
const ROW_SUMMARY_CHARS = 500;

interface ExtractedFile {
  name: string;
  document: ExtractedDocument;
}

/** Builds a labelled part for each file: its native content, its text or, above `maxChars`, a preview. */
export async function buildFileParts(
  stores: Stores,
  run: Run,
  files: (LoadedFile | ExtractedFile)[],
  maxChars: number,
): Promise<AttachedContent> {
  const { parts, stored: storedResults }: AttachedContent = { parts: [], stored: [] };
  const addTextPart = (text: string): void => void parts.push({ type: 'text', text });
  for (const file of files) {
    const nameAttribute = ` name=${stringifyJson(file.name.replace(/[<>]/g, '_'))}`;
    if ('bytes' in file) {
      const { bytes, ...fileMetadata } = file;
      addTextPart(wrapInputData('The next file.', nameAttribute));
      parts.push({ ...fileMetadata, blob: await stores.runs.saveBlob(run, bytes) });
      continue;
    }
    const isWithinInlineLimit = file.document.text.length <= maxChars;
    // A table is also stored if the model has tools, so that it can query the rows without copying them.
    if (isWithinInlineLimit && !(file.document.readSheets && getAgentSnapshot(run).tools.length > 1)) {
      addTextPart(wrapInputData(file.document.text, nameAttribute));
    } else {
      const id = `a${(await getLastAttachmentNumber(stores.runs, run)) + storedResults.length + 1}`;
      const { storedResult, heading, sample, rowSummary } = await storeDocument(
        stores,
        run,
        id,
        file,
        Math.min(maxChars, PREVIEW_CHARS),
      );
      storedResults.push(storedResult);
      addTextPart(
        isWithinInlineLimit
          ? `Tools can read this file's rows as the result ${id}.\n${wrapInputData(rowSummary, nameAttribute)}\nIts text:\n${wrapInputData(file.document.text, nameAttribute)}`
          : `${heading}\n${wrapInputData(sample, nameAttribute)}`,
      );
    }
  }
  if (parts.length > 0) addTextPart(`${INPUT_DATA_INSTRUCTION} So are attached files.`);
  return { parts, stored: storedResults };
}

/** Stores `document` as result `id`. `heading` instructs the model, so it must be outside the input data tags. */
async function storeDocument(
  stores: Stores,
  run: Run,
  id: string,
  { name, document }: ExtractedFile,
  maxChars: number,
): Promise<{ storedResult: StoredResult; heading: string; sample: string; rowSummary: string }> {
  const { data, storedValue, notes } = await extractContent(name, document, getMasker(run));
  const json = stringifyJson(storedValue);
  const fullOutputBlob = { blob: await stores.runs.saveBlob(run, json), bytes: Buffer.byteLength(json) };
  const output = buildPreview(data, { id, maxChars, text: typeof storedValue === 'string' ? storedValue : json });
  const [heading = '', ...lines] = output.split('\n');
  if (Array.isArray(data)) lines.push(truncateText(`Last row: ${stringifyJson(data.at(-1) ?? null)}`, LAST_ROW_CHARS));
  const result = { status: 'ok' as const, output, whole: fullOutputBlob, startedAt: stores.now(), durationMs: 0 };
  return {
    storedResult: { id, tool: 'attachment', input: { name }, result },
    heading,
    sample: [notes, ...lines].join('\n').trim(),
    // The file's text does not show the column names and types that a query must use.
    rowSummary: `${notes}\n${truncateText(lines.join('\n'), ROW_SUMMARY_CHARS)}`.trim(),
  };
}

/** Includes session turns that were omitted from this run's prompt, because a later run may include them. */
async function getLastAttachmentNumber(runs: RunStore, run: Run): Promise<number> {
  const earlierRuns = await readEarlierRuns(runs, run);
  const results = [run, ...earlierRuns].flatMap((sessionRun) => listOwnResults(sessionRun));
  return Math.max(0, ...results.map(({ id }) => Number(/^a(\d+)$/.exec(id)?.[1] ?? 0)));
}
