import { Sha256 } from '@aws-crypto/sha256-js';
import { SignatureV4, type SignatureV4Init } from '@smithy/signature-v4';

export interface AwsOptions {
  region: string;
  /** Defaults to the AWS SDK's credential provider chain. */
  credentials?: SignatureV4Init['credentials'];
}

export interface ApiRequest {
  method: string;
  headers: Record<string, string>;
  body?: string | Uint8Array;
}

/** Returns the headers of `request`, with a Signature Version 4 added. */
export type Signer = (url: URL, request: ApiRequest) => Promise<Record<string, string>>;

export async function createAwsSigner({ region, credentials }: AwsOptions): Promise<Signer> {
  const signer = new SignatureV4({
    service: 'execute-api',
    region,
    credentials: credentials ?? (await import('@aws-sdk/credential-provider-node')).defaultProvider(),
    sha256: Sha256,
  });
  return async ({ protocol, host, hostname, pathname, searchParams }, request) => {
    const { headers } = await signer.sign({
      ...request,
      protocol,
      hostname,
      path: pathname,
      query: Object.fromEntries(searchParams),
      headers: { ...request.headers, host },
    });
    const { host: _, ...headersWithoutHost } = headers;
    return headersWithoutHost;
  };
}
