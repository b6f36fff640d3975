import { createCliProject } from '../../support/cli.ts';
import { startDev, TOKEN } from '../../support/dev.ts';
import { startHttpServer } from '../../support/server.ts';

/** Starts `stepagent dev --stack`, with loopback stubs for CloudFormation and the stack's API. */
export async function openStack(handler) {
  const api = await startHttpServer((request, response) =>
    request.url.endsWith('/approvals') ? { approvals: [], cursor: null } : handler(request, response),
  );
  const cloudFormation = await startHttpServer((_, response) =>
    response.end(`<DescribeStacksResponse><DescribeStacksResult><Stacks><member><Outputs><member>
      <OutputKey>ApiUrl</OutputKey><OutputValue>${api.url}/v1</OutputValue>
    </member></Outputs></member></Stacks></DescribeStacksResult></DescribeStacksResponse>`),
  );
  const env = {
    AWS_ENDPOINT_URL: cloudFormation.url,
    AWS_REGION: 'eu-west-1',
    AWS_ACCESS_KEY_ID: 'AKIDEXAMPLE',
    AWS_SECRET_ACCESS_KEY: 'example',
  };
  const devServer = await startDev(createCliProject({}), '--stack', 'Agents', { env });
  const sendGet = (path, headers) =>
    fetch(devServer.url + path, { headers: { authorization: `Bearer ${TOKEN}`, ...headers } });
  return { ...devServer, api, sendGet };
}
