import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { S3 } from '@aws-sdk/client-s3';
import { SecretsManager } from '@aws-sdk/client-secrets-manager';
import { SFN } from '@aws-sdk/client-sfn';
import { afterAll, afterEach, beforeAll, expect } from '@jest/globals';
import { decompressRecord } from '../../../../lib/runs/log/record-compression.ts';
import { startScriptedModel } from '../../../../lib/testing/index.ts';
import { ACCOUNT } from '../../../support/template.ts';
import { waitUntil } from '../../../support/wait-until.ts';
import { synthesizeApp } from './assembly.ts';
import { hostFunctions } from './lambdas.ts';
import { startMoto } from './moto.ts';
import { provisionResources } from './provision.ts';
import { startProxy } from './proxy.ts';

const HOOK_TIMEOUT_MS = 240_000;

/**
 * Deploys agents to moto for one test file. `createFiles` receives the model's URL and returns their files.
 * After each test, every call must have been allowed.
 */
export function useCloud(createFiles, secrets = {}) {
  const cloud = new Cloud();
  beforeAll(() => cloud.deployAgents(createFiles, secrets), HOOK_TIMEOUT_MS);
  afterEach(async () => {
    if (!cloud.functions) return;
    try {
      await cloud.waitUntilIdle();
    } finally {
      await cloud.functions.stop();
    }
    expect([...cloud.proxy.errors.splice(0), ...cloud.takeDeniedCalls()]).toEqual([]);
    expect(cloud.takeLogs().filter((line) => /(follow-up|sweep|notice|message) failed/.test(line))).toEqual([]);
  }, HOOK_TIMEOUT_MS);
  afterAll(async () => {
    await cloud.model?.close();
    await cloud.moto?.close();
    cloud.proxy?.close();
  });
  return cloud;
}

class Cloud {
  #takenCallCount = 0;
  #takenLogCount = 0;

  async deployAgents(createFiles, secrets) {
    this.proxy = await startProxy(this);
    const motoStartPromise = startMoto(this.proxy.port).then((moto) => Object.assign(this, { moto }));
    [this.assembly] = await Promise.all([synthesizeApp(createFiles(this.proxy.url)), motoStartPromise]);
    const { config } = this.moto;
    this.functions = hostFunctions(this.assembly, this.proxy.url);
    this.states = new SFN(config);
    await provisionResources(this.assembly, config);
    for (const [Name, SecretString] of Object.entries(secrets)) {
      await new SecretsManager(config).createSecret({ Name, SecretString });
    }
  }

  /** Restarts the scripted model with `script` and an empty prompt cache. */
  async setModelScript(script) {
    await this.model?.close();
    this.model = await startScriptedModel(script);
  }

  async invokeFunction(idFragment, event) {
    const { hasFailed, payload } = await this.functions.invoke(this.assembly.getFunction(idFragment), event);
    if (hasFailed) throw new Error(`${idFragment} failed: ${JSON.stringify(payload)}`);
    return payload;
  }

  /** Invokes the API function with the event that API Gateway would create for the request. */
  async callApi(httpMethod, pathAndQuery, body) {
    const { pathname: path, searchParams } = new URL(pathAndQuery, 'http://127.0.0.1');
    const response = await this.invokeFunction('Api', {
      httpMethod,
      path,
      resource: path.replace(/^(\/as\/\w+)\/.*/, '$1/{proxy+}'),
      headers: { 'content-type': 'application/json' },
      queryStringParameters: Object.fromEntries(searchParams),
      multiValueQueryStringParameters: Object.fromEntries([...searchParams].map(([key, value]) => [key, [value]])),
      body: body ? Buffer.from(JSON.stringify(body)).toString('base64') : null,
      isBase64Encoded: Boolean(body),
      requestContext: { domainName: 'api.test', identity: { userArn: `arn:aws:iam::${ACCOUNT}:user/analyst` } },
    });
    if (response.statusCode >= 400)
      throw new Error(`${httpMethod} ${path} returned status ${response.statusCode}: ${response.body}`);
    return response.headers['content-type']?.includes('json') ? JSON.parse(response.body) : response.body;
  }

  startRun(agent, body = {}, kind = 'agents') {
    return this.callApi('POST', `/as/run/${kind}/${agent}/runs`, body);
  }

  /** Waits until the functions are idle, asserts that the run has `status`, and returns its result. */
  async expectStatus(runId, status) {
    await this.waitUntilIdle();
    const result = await this.callApi('GET', `/as/operate/runs/${runId}`);
    expect(result).toMatchObject({ status, ...(status === 'succeeded' && { error: null }) });
    return result;
  }

  async runAgent(agent, body, status = 'succeeded') {
    return this.expectStatus((await this.startRun(agent, body)).runId, status);
  }

  approveCall({ runId, pending }) {
    return this.callApi('POST', `/as/approve/runs/${runId}/approvals/${pending[0].id}`, { approved: true });
  }

  async listExecutions(statusFilter) {
    const listPromises = this.assembly
      .listResourcesByType('StepFunctions::StateMachine')
      .map(({ arn }) => this.states.listExecutions({ stateMachineArn: arn, statusFilter }));
    return (await Promise.all(listPromises)).flatMap(({ executions }) => executions);
  }

  async getExecution(name) {
    const { executionArn } = (await this.listExecutions()).find((execution) => execution.name.startsWith(name));
    return this.describeExecution(executionArn);
  }

  async describeExecution(executionArn) {
    const { events } = await this.states.getExecutionHistory({ executionArn });
    const states = events.flatMap(({ stateEnteredEventDetails }) => stateEnteredEventDetails?.name ?? []);
    return { ...(await this.states.describeExecution({ executionArn })), events, states };
  }

  /** Waits until each execution has ended or is suspended on a task token, with no invocation during the check. */
  waitUntilIdle() {
    return waitUntil(async () => {
      await this.functions.waitForResponses();
      const initialInvocationCount = this.functions.getInvocationCount();
      for (const { executionArn } of await this.listExecutions('RUNNING')) {
        const { events } = await this.states.getExecutionHistory({ executionArn });
        expect(events.at(-1)).toMatchObject({ type: 'TaskSubmitted' });
      }
      expect(this.functions.getInvocationCount()).toBe(initialInvocationCount);
    });
  }

  /** Returns the calls that IAM has denied since the previous call to this method. */
  takeDeniedCalls() {
    const calls = this.proxy.calls.slice(this.#takenCallCount);
    this.#takenCallCount += calls.length;
    return calls.filter(({ decision }) => decision !== 'Allowed');
  }

  takeLogs() {
    const logs = this.functions.logs.slice(this.#takenLogCount);
    this.#takenLogCount += logs.length;
    return logs;
  }

  /** Returns all stored records, blobs, logs and execution histories, as text. */
  async readStoredText() {
    const { config } = this.moto;
    const [table, bucket] = ['DynamoDB::Table', 'S3::Bucket'].map(
      (type) => this.assembly.listResourcesByType(type)[0].name,
    );
    const { Items, LastEvaluatedKey } = await new DynamoDB(config).scan({ TableName: table });
    const s3 = new S3(config);
    const { Contents = [], IsTruncated } = await s3.listObjectsV2({ Bucket: bucket });
    expect(LastEvaluatedKey ?? IsTruncated).toBeFalsy();
    const blobs = Contents.map(async ({ Key }) =>
      (await s3.getObject({ Bucket: bucket, Key })).Body.transformToString(),
    );
    const histories = (await this.listExecutions()).map(({ name }) => this.getExecution(name));
    return {
      records: JSON.stringify(Items.map((item) => (item.packed ? `${decompressRecord(item.packed.B)}` : item))),
      blobs: (await Promise.all(blobs)).join('\n'),
      logs: this.functions.logs.join(''),
      histories: JSON.stringify(await Promise.all(histories)),
    };
  }
}
