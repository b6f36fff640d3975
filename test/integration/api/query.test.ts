import { expect, test } from '@jest/globals';
import { APPROVAL_PAGE_PATH, ROUTES } from '../../../lib/api/contract/routes.ts';
import { createTokenIdentityResolver } from '../../../lib/api/identity/token.ts';
import { createLocalConsole } from '../../../lib/cli/dev-server/local.ts';
import { createStackConsole } from '../../../lib/cli/dev-server/stack.ts';
import { createTextScript, serveApi } from '../../support/api.ts';

const substitutePathParameters = (path) => path.replace(/\{\w+\}/g, 'hello');
const readProblem = async (response) => [response.status, (await response.json()).detail];

test('every route rejects an unknown or repeated query parameter, and lists its OpenAPI query parameters', async () => {
  const { sendRequest, admin } = await serveApi({ hello: { script: createTextScript('Hi.') } });
  const { paths } = await admin.openApi();
  const approvalRoutes = ['GET', 'POST'].map((method) => ({ method, path: APPROVAL_PAGE_PATH }));
  for (const { method, path } of [...Object.values(ROUTES), ...approvalRoutes]) {
    const parameters = paths[path]?.[method.toLowerCase()].parameters ?? [];
    const names = parameters.filter((parameter) => parameter.in === 'query').map(({ name }) => name);
    const suffix = `This route accepts ${names.join(', ') || 'no query parameters'}.`;
    const sendQuery = async (query) =>
      readProblem(await sendRequest(`${substitutePathParameters(path)}?${query}`, { method }));
    for (const query of ['dryrun=true', 'dryrun=', 'dryrun', 'constructor=1', '=1'])
      expect(await sendQuery(query)).toEqual([
        400,
        `The query parameter "${query.split('=')[0]}" is unknown. ${suffix}`,
      ]);
    for (const name of names) {
      const detail = `The query parameter "${name}" is specified more than once. ${suffix}`;
      expect(await sendQuery(`${name}=&${name}=1`)).toEqual([400, detail]);
    }
  }
  expect((await admin.listRuns()).runs).toEqual([]);
});

test("the dev server's routes reject an unknown query parameter", async () => {
  const { url, runtime } = await serveApi({ hello: { script: createTextScript('Hi.') } });
  const identifyCaller = createTokenIdentityResolver('token');
  const localConsole = createLocalConsole('token', {
    services: runtime,
    getCatalog: () => new Map(),
    readSecret: runtime.getSecret,
    identifyCaller,
  });
  const stackConsole = createStackConsole('token', 'Prod', { url, token: 'admin operate' });
  const paths = ['/', '/console/main.js', '/console/target', '/console/playground/hello', '/agents'];
  for (const [app, path] of [
    ...paths.flatMap((path) => [
      [localConsole, path],
      [stackConsole, path],
    ]),
    [localConsole, '/console/trials/agents'],
  ]) {
    const response = await app.request(`${path}?x=1`, { headers: { authorization: 'Bearer token' } });
    expect([path, ...(await readProblem(response))]).toEqual([path, 400, expect.stringContaining('"x" is unknown')]);
  }
});
