import {
  DeleteObjectCommand,
  GetObjectCommand,
  PutObjectCommand,
  paginateListObjectsV2,
  S3Client,
} from '@aws-sdk/client-s3';
import type { BlobStore } from '../../io/storage/blobs.ts';
import { createClientConfig } from './client-config.ts';

export function createS3Blobs(Bucket: string): BlobStore {
  const s3 = new S3Client(createClientConfig());
  return {
    async put(Key, Body) {
      await s3.send(new PutObjectCommand({ Bucket, Key, Body }));
    },
    async get(Key) {
      const { Body } = await s3.send(new GetObjectCommand({ Bucket, Key }));
      return Buffer.from((await Body?.transformToByteArray()) ?? []);
    },
    async deleteAll(Prefix) {
      for await (const { Contents = [] } of paginateListObjectsV2({ client: s3 }, { Bucket, Prefix })) {
        await Promise.all(Contents.map(({ Key }) => s3.send(new DeleteObjectCommand({ Bucket, Key }))));
      }
    },
  };
}

const UPLOAD_URL_TTL_SECONDS = 15 * 60;

/** Returns a presigned URL that accepts a PUT of exactly `ContentLength` bytes. */
export async function presignUpload(Bucket: string, Key: string, ContentLength: number): Promise<string> {
  const { getSignedUrl } = await import('@aws-sdk/s3-request-presigner');
  // By default the SDK would sign the checksum of an empty body.
  const s3 = new S3Client({ requestChecksumCalculation: 'WHEN_REQUIRED' });
  return getSignedUrl(s3, new PutObjectCommand({ Bucket, Key, ContentLength }), {
    expiresIn: UPLOAD_URL_TTL_SECONDS,
    signableHeaders: new Set(['content-length']),
  });
}
