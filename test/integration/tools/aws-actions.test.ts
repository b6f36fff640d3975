import { runSimulation } from '@cloud-copilot/iam-simulate';
import { describe, expect, test } from '@jest/globals';
import { compileAgent } from '../../../lib/compiler/index.ts';
import { computeToolFingerprint } from '../../../lib/engine/policy/tool-fingerprint.ts';
import { computeWriteTarget } from '../../../lib/engine/policy/write-identity.ts';
import { buildMemberRoleTemplate } from '../../../lib/tools/aws/member-role.ts';
import { MODEL, runAgent } from '../../support/agent.ts';
import { startHttpServer } from '../../support/server.ts';

const compileTools = (tools) =>
  compileAgent({ model: MODEL, task: 'Go.', tools }, { directory: '.', name: 'test' }).manifest.tools.filter(
    ({ runner }) => runner !== 'analyse_tool_result',
  );
const compileActions = (definition) => compileTools({ evidence: { type: 'aws', ...definition } });

describe('actions', () => {
  test('each is a tool with its own effect and parameters, and all share one function', () => {
    const tools = compileActions({
      actions: ['iam:GetUser', { action: 'iam:DeleteUser', resources: ['arn:aws:iam::*:user/a'] }, 'iam:DeleteGroup'],
      fixed: { UserName: 'a' },
    });
    expect(
      tools.map(({ name, effect, parameters, unusedFixed }) => [name, effect, parameters.required, unusedFixed]),
    ).toEqual([
      ['evidence_GetUser', 'read', undefined, []],
      ['evidence_DeleteUser', 'write', undefined, []],
      ['evidence_DeleteGroup', 'write', ['GroupName'], ['UserName']],
    ]);
    const [requirement] = tools[0].needs;
    expect(tools.map(({ needs }) => needs)).toEqual(Array(3).fill([requirement]));
    expect(requirement.permissions.map(({ actions, resources }) => `${actions} ${resources}`)).toEqual([
      'iam:GetUser *',
      'iam:DeleteUser arn:aws:iam::*:user/a',
      'iam:DeleteGroup *',
    ]);
    expect(computeWriteTarget(tools[1])).not.toBe(computeWriteTarget(tools[2]));
  });

  test("an action's fingerprint does not depend on the other actions", () => {
    const getFingerprint = (actions) => computeToolFingerprint(compileActions({ actions })[0]);
    expect(getFingerprint(['iam:DeleteUser', 'iam:GetUser'])).toBe(getFingerprint(['iam:DeleteUser']));
    const parameters = { type: 'object', properties: { UserName: { enum: ['a'] } } };
    expect(getFingerprint([{ action: 'iam:DeleteUser', parameters }])).not.toBe(getFingerprint(['iam:DeleteUser']));
  });

  test('includes the service in the names of operations that collide', () => {
    const tools = compileActions({ actions: ['sns:ListTagsForResource', 'events:ListTagsForResource'] });
    expect(tools.map(({ name }) => name)).toEqual([
      'evidence_sns_ListTagsForResource',
      'evidence_events_ListTagsForResource',
    ]);
  });

  test.each([
    [{}, /"action" is required/],
    [{ actions: ['iam:GetUser'], select: 'User' }, /Move it into an entry/],
    [{ actions: ['iam:GetUser', 'iam:DeleteUser'], effect: 'read' }, /iam:DeleteUser would run without approval/],
    [{ actions: ['iam:GetUser', 'iam:getuser'] }, /listed twice/],
    [{ actions: ['iam:GetUser', 'iam:GetRole'], fixed: { Username: 'a' } }, /Did you mean UserName/],
    [{ actions: [{ action: 'iam:GetUser', selct: 'User' }] }, /select/],
    [{ action: 'iam:GetUser', externalId: 'abc' }, /applies only to a "role"/],
    [
      { action: 'iam:GetUser', role: 'arn:aws:iam::111122223333:role/A', externalId: '{{input.id}}' },
      /sender of the input/,
    ],
    [
      {
        actions: ['iam:GetUser', 'iam:DeleteUser'],
        approval: { unless: 'contains(results.evidence[].UserName, args.UserName)' },
      },
      /has no field "UserName".*give its action a "select"/s,
    ],
  ])('rejects %j', (definition, expectedMessage) => {
    expect(() => compileActions(definition)).toThrow(expectedMessage);
  });

  test("a rule reads the results of all actions, and each role session allows only the call's action", async () => {
    const { url, requests } = await startHttpServer(({ body }, response) => {
      const { Action } = Object.fromEntries(new URLSearchParams(body));
      const content = {
        AssumeRole: '<Credentials><AccessKeyId>A</AccessKeyId><SecretAccessKey>b</SecretAccessKey></Credentials>',
        GetUser: '<User><UserName>build</UserName></User>',
      }[Action];
      return response.end(`<${Action}Response><${Action}Result>${content ?? ''}</${Action}Result></${Action}Response>`);
    });
    const createDeletion = (UserName) => ({ tool: 'evidence_DeleteUser', input: { UserName } });
    const steps = [
      [{ tool: 'evidence_GetCallerIdentity', input: {} }],
      [{ tool: 'evidence_GetUser', input: {} }],
      [createDeletion('build')],
      [createDeletion('other')],
    ];
    const evidence = {
      type: 'aws',
      actions: ['sts:GetCallerIdentity', { action: 'iam:GetUser', select: 'User' }, 'iam:DeleteUser'],
      role: 'arn:aws:iam::111122223333:role/Respond',
      externalId: '{{context.org}}',
      approval: { unless: 'contains(results.evidence[].UserName, args.UserName)' },
    };
    const { result } = await runAgent(
      { tools: { evidence } },
      {
        context: { org: 'org-1' },
        env: { AWS_ENDPOINT_URL: url, AWS_REGION: 'us-east-1', AWS_ACCESS_KEY_ID: 'OWN', AWS_SECRET_ACCESS_KEY: 'x' },
        script: ({ step }) => ({ calls: steps[step - 1] }),
      },
    );
    expect(result.steps.map(({ toolCalls }) => toolCalls[0].status)).toEqual(['ok', 'ok', 'ok', 'waiting']);
    const sessions = requests.map(({ body }) => new URLSearchParams(body)).filter((form) => form.has('RoleArn'));
    expect(
      sessions.map(
        (form) => `${form.get('ExternalId')} ${JSON.parse(form.get('Policy')).Statement.map(({ Action }) => Action)}`,
      ),
    ).toEqual(['org-1 sts:GetCallerIdentity', 'org-1 iam:GetUser', 'org-1 iam:DeleteUser']);
  });
});

describe('the member role template', () => {
  const [DEPLOYMENT_ACCOUNT, MEMBER_ACCOUNT, NAMED_ACCOUNT] = ['444455556666', '111122223333', '777788889999'];
  const readTarget = { role: 'arn:aws:iam::{{input.account}}:role/Read', externalId: 'org-1' };
  const tools = {
    trail: { type: 'cloudtrail', ...readTarget },
    user: {
      type: 'aws',
      action: 'iam:GetUser',
      resources: [`arn:aws:iam::\${AWS::AccountId}:user/ci/*`],
      ...readTarget,
    },
    roles: { type: 'aws', action: 'iam:ListRoles', ...readTarget, role: `arn:aws:iam::${NAMED_ACCOUNT}:role/Read` },
    remove: { type: 'aws', action: 'iam:DeleteUser', role: `arn:aws:iam::${NAMED_ACCOUNT}:role/soc/Respond` },
    own: { type: 'aws', action: 'iam:ListUsers' },
  };
  const template = buildMemberRoleTemplate(compileTools(tools), 'prod');

  /** Returns the properties of the roles that CloudFormation would create, by name. */
  function resolveRoles(account, overrides) {
    const values = {
      'AWS::AccountId': account,
      'AWS::Partition': 'aws',
      'AWS::Region': 'eu-west-1',
      StepagentAccountId: DEPLOYMENT_ACCOUNT,
      ...overrides,
    };
    const functions = {
      Ref: (name) => values[name] ?? template.Parameters[name]?.Default,
      Condition: (name) => resolveValue(template.Conditions[name]),
      'Fn::Sub': (text) => text.replace(/\$\{(.+?)}/g, (_, name) => functions.Ref(name)),
      'Fn::If': ([name, ...branches]) => resolveValue(branches[functions.Condition(name) ? 0 : 1]),
      'Fn::Equals': ([left, right]) => resolveValue(left) === resolveValue(right),
      'Fn::And': (operands) => operands.every(resolveValue),
      'Fn::Or': (operands) => operands.some(resolveValue),
    };
    const resolveValue = (value) => {
      if (typeof value !== 'object') return value;
      if (Array.isArray(value)) return value.map(resolveValue).filter((item) => item !== undefined);
      const entries = Object.entries(value);
      const [[name, operand]] = entries;
      return functions[name]
        ? functions[name](operand)
        : Object.fromEntries(entries.map(([key, item]) => [key, resolveValue(item)]));
    };
    const roles = Object.values(template.Resources).filter(({ Condition }) => functions.Condition(Condition));
    return Object.fromEntries(roles.map(({ Properties }) => [Properties.RoleName, resolveValue(Properties)]));
  }

  async function isAllowed({ policies, resourcePolicy, principal, action, resource, account, context = {} }) {
    const { errors, overallResult } = await runSimulation(
      {
        identityPolicies: policies.map((policy, index) => ({ name: `policy${index}`, policy })),
        serviceControlPolicies: [],
        resourceControlPolicies: [],
        resourcePolicy,
        request: { principal, action, resource: { resource, accountId: account }, contextVariables: context },
      },
      {},
    );
    expect(errors).toBeUndefined();
    return overallResult === 'Allowed';
  }

  test('creates each role only in its accounts, and in one region', () => {
    expect(Object.keys(resolveRoles(MEMBER_ACCOUNT))).toEqual(['Read']);
    expect(resolveRoles(NAMED_ACCOUNT, { RoleRegion: 'eu-west-1' })).toMatchObject({
      Read: {},
      Respond: { Path: '/soc/' },
    });
    expect(resolveRoles(NAMED_ACCOUNT, { RoleRegion: 'us-east-1' })).toEqual({});
  });

  test.each([
    [true, DEPLOYMENT_ACCOUNT, 'Stepagent-prod/prod/Read', 'org-1'],
    [false, DEPLOYMENT_ACCOUNT, 'Stepagent-prod/prod/Read', 'org-2'],
    [false, DEPLOYMENT_ACCOUNT, 'Stepagent-prod/prod/Respond', 'org-1'],
    [false, DEPLOYMENT_ACCOUNT, 'Stepagent/Read', 'org-1'],
    [false, DEPLOYMENT_ACCOUNT, undefined, 'org-1'],
    [false, NAMED_ACCOUNT, 'Stepagent-prod/prod/Read', 'org-1'],
  ])('trust is %s for account %s with tag %s and external ID %s', async (expected, account, tag, externalId) => {
    const request = {
      policies: [{ Version: '2012-10-17', Statement: [{ Effect: 'Allow', Action: 'sts:AssumeRole', Resource: '*' }] }],
      resourcePolicy: resolveRoles(MEMBER_ACCOUNT).Read.AssumeRolePolicyDocument,
      principal: `arn:aws:iam::${account}:role/Generated`,
      action: 'sts:AssumeRole',
      resource: `arn:aws:iam::${MEMBER_ACCOUNT}:role/Read`,
      account: MEMBER_ACCOUNT,
      context: { 'sts:ExternalId': externalId, ...(tag && { 'aws:PrincipalTag/stepagent:member-role': tag }) },
    };
    expect(await isAllowed(request)).toBe(expected);
  });

  test.each([
    [true, MEMBER_ACCOUNT, 'cloudtrail:LookupEvents', '*'],
    [true, MEMBER_ACCOUNT, 'iam:GetUser', `arn:aws:iam::${MEMBER_ACCOUNT}:user/ci/a`],
    [false, MEMBER_ACCOUNT, 'iam:GetUser', `arn:aws:iam::${MEMBER_ACCOUNT}:user/a`],
    [true, NAMED_ACCOUNT, 'iam:ListRoles', '*'],
    [false, MEMBER_ACCOUNT, 'iam:ListRoles', '*'],
    [false, MEMBER_ACCOUNT, 'iam:ListUsers', '*'],
    [false, NAMED_ACCOUNT, 'iam:DeleteUser', `arn:aws:iam::${NAMED_ACCOUNT}:user/a`],
  ])('permission of the Read role is %s in %s for %s on %s', async (expected, account, action, resource) => {
    const policies = resolveRoles(account).Read.Policies.map(({ PolicyDocument }) => PolicyDocument);
    const principal = `arn:aws:iam::${account}:role/Read`;
    expect(await isAllowed({ policies, principal, action, resource, account })).toBe(expected);
  });
});
