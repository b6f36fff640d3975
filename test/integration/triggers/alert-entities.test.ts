import { describe, expect, test } from '@jest/globals';
import { computeRunId, submitRun } from '../../../lib/engine/lifecycle/submit.ts';
import { RunStore } from '../../../lib/runs/log/store.ts';
import { maskRequest } from '../../../lib/runs/masking/mask-request.ts';
import { buildTriggerInputs } from '../../../lib/triggers/trigger-inputs.ts';
import { serveApi, WAIT_OPTIONS } from '../../support/api.ts';
import { startHttpServer } from '../../support/server.ts';
import { compileTriggerManifest, createGuardDutyEvent } from './support.ts';

const createWebhookTrigger = (alert) => ({ type: 'webhook', verify: { token: { secret: 'hook-key' } }, alert });
const buildRequest = (mapping, input) => ({
  ...buildTriggerInputs(compileTriggerManifest([createWebhookTrigger(mapping)]), input)[0],
  context: {},
});
const listEntities = ({ entities }) => Object.values(entities).flat();
const createKeyFinding = (userName) =>
  createGuardDutyEvent('f1', {
    title: `Unusual call by ${userName.toUpperCase()}.`,
    resource: { accessKeyDetails: { userType: 'IAMUser', userName } },
    service: { action: { awsApiCallAction: { remoteIpDetails: { ipAddressV4: '203.0.113.5' } } } },
  });

describe('the mapping of a trigger', () => {
  test('a template resolves to a value or a list, and a missing or invalid value is omitted', () => {
    const mapping = {
      title: '{{input.rule}} on {{input.host}}',
      entities: {
        ip: ['{{input.missing}}', '{{input.src}}', '{{input.targets[].ip}}'],
        host: '{{input.host}}',
        domain: '{{input.url}}',
      },
    };
    const input = {
      rule: 'Scan',
      host: 'WEB-1.',
      src: '203.0.113.5:80',
      targets: [{ ip: '::ffff:203.0.113.5' }, { ip: '127.0.0.1' }, { ip: '10.0.0.7' }],
    };
    expect(buildRequest(mapping, input).alert).toMatchObject({
      title: 'Scan on WEB-1.',
      entities: { ip: ['203.0.113.5', '10.0.0.7'], host: ['web-1'], domain: [], principal: [] },
    });
    expect(buildRequest(mapping, { summary: 'Scan' }).alert.title).toBe('Scan');
  });

  test('a mapped type replaces the values of a known format, and other types keep theirs', () => {
    const { alert } = buildRequest({ entities: { ip: [] } }, createKeyFinding('alice'));
    expect(listEntities(alert)).toEqual(['arn:aws:iam::111122223333:user/alice']);
  });
});

describe('redact', () => {
  const maskAlert = (redactedFields, mapping, input) =>
    maskRequest(buildRequest(mapping, input), redactedFields).masked.alert;

  test.each([
    ['lower-cased', 'principal', '{{input.private}}', 'Alice'],
    ['short', 'principal', 'arn:aws:iam::111122223333:user/{{input.private}}', 'Bo'],
    ['an account in an ARN', 'principal', 'arn:aws:iam::{{input.private}}:user/alice', 444455556666],
    ['extracted from an ARN', 'principal', '{{input.private}}', 'arn:aws:sts::111122223333:assumed-role/Admin/session'],
    ['extracted from a URL', 'domain', '{{input.private}}', 'hxxps://Intranet[.]example.com/a'],
    ['extracted by the template', 'host', "{{split(input.private, ' ')[1]}}", 'from LAPTOP-7'],
    ['in an object', 'host', '{{input.private.name}}', { name: 'DB-1' }],
    ['in canonical form', 'ip', '{{input.private}}', '2001:0DB8:0:0:0:0:0:1'],
  ])('a masked value that is %s is not an entity', (_description, type, template, value) => {
    const [mapping, input] = [
      { entities: { [type]: template, bucket: '{{input.bucket}}' } },
      { private: value, bucket: 'logs' },
    ];
    expect(listEntities(maskAlert([], mapping, input))).toHaveLength(2);
    expect(listEntities(maskAlert(['private'], mapping, input))).toEqual(['logs']);
  });

  test.each([
    ['Login by {{upper(input.private)}} failed', 'Bob', 'Login by [redacted] failed'],
    ['Note: {{input.private}}', 'two\n  lines', 'Note: [redacted]'],
    ['Note: {{input.private}}', 'long text '.repeat(50), 'Note: [redacted]…'],
    ["{{split(input.private, ':')[0]}}", 'Payroll: March', '[redacted]'],
  ])('the title %s does not contain a masked value', (title, value, expectedTitle) => {
    expect(maskAlert(['private'], { title }, { private: value }).title).toBe(expectedTitle);
  });

  test('the name of an entity type empties its list, and masking twice changes nothing', () => {
    const { masked: maskedRequest } = maskRequest(buildRequest({}, createKeyFinding('alice')), ['IP', 'userName']);
    expect([maskedRequest.alert.entities.ip, listEntities(maskedRequest.alert)]).toEqual([[], []]);
    expect(maskRequest(maskedRequest, ['IP', 'userName']).masked).toEqual(maskedRequest);
  });

  test("a request's cookie is not an entity, and does not hide an entity that equals it", () => {
    const headers = [
      { name: 'Cookie', value: '203.0.113.5' },
      { name: 'X-Api-Key', value: 'Key-1234' },
    ];
    const input = { webaclId: 'acl', httpRequest: { clientIp: '203.0.113.5', headers } };
    const alert = maskAlert([], { entities: { accessKey: '{{input.httpRequest.headers[1].value}}' } }, input);
    expect([alert.title, listEntities(alert)]).toEqual(['from 203.0.113.5', ['203.0.113.5']]);
  });

  test("a workflow and its child store no masked entity, and the workflow's tool receives it", async () => {
    const server = await startHttpServer(() => ({}));
    const lookupTool = {
      type: 'http',
      method: 'GET',
      url: `${server.url}/users`,
      allowPrivate: true,
      description: 'Finds a user.',
      parameters: { type: 'object', properties: { arn: { type: 'string' } } },
    };
    const { admin, runtime, models } = await serveApi({
      triage: { task: '{{alert.title}} {{alert.entities}}', script: () => ({ text: 'Done.' }) },
      flow: {
        redact: ['userName'],
        triggers: [{ type: 'guardduty' }],
        steps: [
          { id: 'user', tool: lookupTool, input: { arn: '{{alert.entities.principal[0]}}' } },
          { id: 'assess', agent: 'triage', input: { note: 'none' } },
        ],
      },
    });
    const result = await admin.runWorkflow('flow', { input: createKeyFinding('bob') }, WAIT_OPTIONS);
    expect(result.status).toBe('succeeded');
    expect(decodeURIComponent(server.requests[0].url)).toContain('user/bob');
    const [childRunId] = (await runtime.runs.read(result.runId)).calls
      .values()
      .flatMap(({ child }) => (child ? [child.runId] : []));
    for (const runId of [result.runId, childRunId]) {
      const { alert } = (await runtime.runs.read(runId)).created;
      expect([alert.title, listEntities(alert)]).toEqual(['Unusual call by [redacted].', ['203.0.113.5']]);
    }
    expect(models.triage.requests[0].prompt).not.toMatch(/bob/i);
  });
});

test('an alert that was stored without a title and entities is read with both, and its idempotency key still matches', async () => {
  const { admin, runtime, catalog, models } = await serveApi({
    triage: {
      task: '{{alert.title}} {{alert.entities.ip[0]}}',
      triggers: [{ type: 'guardduty' }],
      script: () => ({ text: 'Done.' }),
    },
  });
  const { input, alert } = buildRequest({}, createKeyFinding('alice'));
  const { title: _title, entities: _entities, ...storedAlert } = alert;
  const id = computeRunId('test:admin', 'triage', 'key-1');
  await submitRun(runtime, catalog.get('triage'), { id, caller: 'test:admin', input, context: {}, alert: storedAlert });

  const result = await admin.runAgent('triage', { input }, { ...WAIT_OPTIONS, idempotencyKey: 'key-1' });
  expect(result).toMatchObject({ runId: id, status: 'succeeded', alert });
  expect(models.triage.requests).toMatchObject([{ prompt: expect.stringMatching(/by ALICE\..*203\.0\.113\.5/s) }]);
  // A new store has no cached log.
  expect((await new RunStore(runtime.table, runtime.blobs).read(id)).created.alert).toEqual(alert);
});
