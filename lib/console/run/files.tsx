import type { JSX } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { FileReference } from '../../core/manifest/tool.ts';
import { isObject, type Json } from '../../core/util/json.ts';
import { client } from '../api.ts';
import { downloadBlob } from '../download.ts';
import { formatByteSize } from '../format.ts';
import { useAction } from '../hooks/use-action.ts';
import { Icon } from '../parts/icon.tsx';
import { ErrorBanner } from '../parts/states.tsx';
import { canRequest, describeRequiredPermission } from '../user.ts';

/** Lists the files that `value` references, at any depth. */
export function ReferencedFiles({ value, runId }: { value: Json; runId: string }): JSX.Element {
  const files = useMemo(
    () => [...new Map(findFileReferences(value).map((file) => [file.file, file])).values()],
    [value],
  );
  return (
    <>
      {files.map((file) => (
        <FileRow key={file.file} file={file} runId={runId} />
      ))}
    </>
  );
}

export function FileRow({
  file: { file, name, mediaType, bytes },
  runId,
}: {
  file: FileReference;
  runId: string;
}): JSX.Element {
  const [imageUrl, setImageUrl] = useState<string>();
  const { runAction, error } = useAction();
  const canDownload = canRequest('getFile');
  const fetchFile = (): Promise<Blob> => client.getFile(file, { runId });
  return (
    <div class="stack">
      <div class="row">
        <span class="chip">
          <Icon name="file" />
          <span class="truncate">{name}</span>
          <span class="muted">{formatByteSize(bytes)}</span>
        </span>
        {canDownload && mediaType.startsWith('image/') && (
          <button type="button" onClick={() => runAction(async () => setImageUrl(await toDataUrl(await fetchFile())))}>
            Show image
          </button>
        )}
        {canDownload ? (
          <button type="button" onClick={() => runAction(async () => downloadBlob(await fetchFile(), name))}>
            Download
          </button>
        ) : (
          <span class="muted">{describeRequiredPermission('Downloading', 'getFile')}</span>
        )}
      </div>
      {imageUrl && <img class="preview" src={imageUrl} alt={name} />}
      <ErrorBanner error={error} />
    </div>
  );
}

function findFileReferences(value: Json): FileReference[] {
  if (typeof value !== 'object' || value === null) return [];
  const isReference =
    isObject(value) &&
    typeof value.bytes === 'number' &&
    [value.file, value.name, value.mediaType].every((field) => typeof field === 'string');
  return isReference ? [value as FileReference] : Object.values(value).flatMap(findFileReferences);
}

/** Unlike a blob URL, a data URL has an opaque origin, so an SVG opened in its own tab cannot read the token. */
function toDataUrl(blob: Blob): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result as string);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });
}
