import { describe, expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { compileTemplate } from '../../../../lib/core/templates/compile.ts';
import { isConditionMet } from '../../../../lib/core/templates/condition.ts';
import { evaluateQuery, findQueryError } from '../../../../lib/core/templates/query.ts';
import { listTemplateReferences, MissingValueError, renderValue } from '../../../../lib/core/templates/render.ts';

function compileValue(value, options = {}) {
  const diagnostics = [];
  const reportDiagnostic = (message, suggestion) => diagnostics.push(`${message} ${suggestion}`);
  return {
    template: compileTemplate(value, {
      names: ['input', 'context', 'alert'],
      reportDiagnostic,
      ...options,
    }),
    diagnostics,
  };
}

function renderTemplate(value, input, options = {}, scope = {}) {
  const { template, diagnostics } = compileValue(value, options);
  expect(diagnostics).toEqual([]);
  return renderValue(JSON.parse(JSON.stringify(template)), { input, context: {}, ...scope });
}

test("only run.id and run.url refer to the run, unless the input's schema or a step has that name", () => {
  const options = { names: ['input', 'steps', 'run'] };
  const scope = { run: { id: 'run-1' }, steps: { run: { output: 'step' } } };
  const input = { run: { id: 7, status: 'failed' }, runs: 2, urn: 'a:b' };
  expect(renderTemplate('{{run.id}} {{run.status}} {{runs}} {{urn}}', input, options, scope)).toBe(
    'run-1 failed 2 a:b',
  );
  expect(renderTemplate('{{run.id}}', input, { ...options, input: { properties: { run: {} } } }, scope)).toBe(7);
  expect(renderTemplate('{{run.output}}', input, { ...options, steps: ['run'] }, scope)).toBe('step');
  expect(compileValue('{{run.URL}}', options).diagnostics).toEqual([expect.stringContaining('Did you mean "url"?')]);
});

describe('reference syntax', () => {
  test.each([
    ['{{$trigger.alert}}', { alert: 7 }],
    ['$$trigger.alert', { alert: 7 }],
    ['$$lookup', { lookup: 7 }],
    ['{{trigger.outputs.ticket}}', { ticket: 7 }],
    ['{{trigger.outputs.ticket}}', { outputs: { ticket: 7 }, ticket: 1 }],
    ['{{trigger.body}}', { body: 7 }],
    ['{{trigger.body}}', 7],
    ['{{ $("Chat").query }}', { query: 7 }],
    ["{{ $('Chat').item.json.query }}", { Chat: { query: 7 } }],
    ['{{ $json.query }}', { query: 7 }],
    ['{{ $input.first().json.query }}', { query: 7 }],
    ['{{customer_question}}', { customer_question: 7 }],
    ['{{content}}', { content: 7 }],
    ['{{input.detail-type}}', { 'detail-type': 7 }],
    ['{{input.findings.0.Id}}', { findings: [{ Id: 7 }] }],
    ['{{input.findings[-1].Id}}', { findings: [{}, { Id: 7 }] }],
    ['{{input.ports.443}}', { ports: { 443: 7 } }],
    ['{{input["AWS::EC2::Instance"]}}', { 'AWS::EC2::Instance': 7 }],
    ['{{input.tags.aws:cloudformation:stack-name}}', { tags: { 'aws:cloudformation:stack-name': 7 } }],
    ['{{input.aws/securityhub/ProductName}}', { 'aws/securityhub/ProductName': 7 }],
    ['{{@timestamp}}', { '@timestamp': 7 }],
    ['{{input.größe.名前}}', { größe: { 名前: 7 } }],
    ['{{\u00a0input[“first name”][‘a b’]\u00a0}}', { 'first name': { 'a b': 7 } }],
    ['{{input.a - input.b}}', { a: 9, b: 2 }],
    ['{{input.rows[?row-kind == "x"].n | [0]}}', { rows: [{ n: 1 }, { 'row-kind': 'x', n: 7 }] }],
    ['{{sum(rows[?on == true].n)}}', { rows: [{ n: 1 }, { on: true, n: 7 }] }],
    ['{{max_by(rows, &n).n}}', { rows: [{ n: 1 }, { n: 7 }] }],
    ['{{ {a: {b: input.n}}.a.b }}', { n: 7 }],
  ])('%s reads %j', (text, input) => {
    expect(renderTemplate(text, input)).toBe(7);
  });

  test.each(['{{steps.sum.json.total}}', '{{steps.sum.output.total}}', '$$sum.total', '{{ $("sum").total }}'])(
    '%s reads a step in a workflow',
    (text) => {
      const options = { names: ['input', 'steps'], steps: ['sum'] };
      expect(renderTemplate(text, {}, options, { steps: { sum: { output: { total: 7 } } } })).toBe(7);
    },
  );

  test.each([
    'Reply as {"a": {"b": 1}}',
    'It costs $$5, or $$ at most, rated $$$ or $$$plus',
    'kill $$; cp a /tmp/a.$$.bak; echo $$HOME $$i',
    '$$area$$',
  ])('%s compiles to a literal', (text) => {
    expect(compileValue(text)).toEqual({ template: { literal: text }, diagnostics: [] });
  });

  test('a reference excludes a trailing full stop and the closing braces of enclosing JSON', () => {
    expect(renderTemplate('See $$trigger.id. {"a":{"b":{{input.id}}}}', { id: 7 })).toBe('See 7. {"a":{"b":7}}');
  });

  test('a string literal reference renders {{ and $$ as literal text', () => {
    expect(renderTemplate("{{'{{'}}name}} {{'$$'}}name", {})).toBe('{{name}} $$name');
  });
});

describe('values', () => {
  test.each([[false], [0], [''], [null], [[]], [{}]])('renders %j without throwing MissingValueError', (value) => {
    expect(renderTemplate({ list: ['{{input.a}}'] }, { a: value })).toEqual({ list: [value] });
  });

  test('a default replaces only a missing or null value', () => {
    const results = [{}, { a: null }, { a: 0 }, { a: false }, { a: '' }].map((input) =>
      renderTemplate('{{a ?? "x"}}', input),
    );
    expect(results).toEqual(['x', 'x', 0, false, '']);
    expect(renderTemplate(['{{a ?? b ?? 5}}', '{{a ?? null}}', "{{a.b ?? '??'}}", '{{a ?? []}}'], {})).toEqual([
      5,
      null,
      '??',
      [],
    ]);
  });

  test('MissingValueError includes the path and the available keys', () => {
    const renderMissingPath = () =>
      renderTemplate('{{input.detail.sevrity}}', { detail: { severity: 'private', id: 1 } });
    expect(renderMissingPath).toThrow(MissingValueError);
    expect(renderMissingPath).toThrow('there is no input.detail.sevrity (input.detail has severity, id)');
  });

  test.each(['constructor', '__proto__', 'text.length', 'list.length'])(
    'throws MissingValueError for input.%s',
    (path) => {
      expect(() => renderTemplate(`{{input.${path}}}`, { text: 'a', list: [] })).toThrow(MissingValueError);
    },
  );

  test('lists the references in a template', () => {
    const { template } = compileValue({ a: ['x {{b}}'], c: '$$trigger.d', e: 1 });
    expect(listTemplateReferences(template).map(({ expression }) => expression)).toEqual(['input.b', 'input.d']);
  });

  test('resolves an arbitrary key, and does not expand references in a substituted value', () => {
    const textArbitrary = fc.oneof(
      fc.string({ unit: 'binary' }),
      fc.string(),
      fc.constantFrom('{{input}}', '$$trigger', '}}', '??'),
    );
    fc.assert(
      fc.property(textArbitrary, textArbitrary, fc.jsonValue(), (key, text, value) => {
        const reference = `{{input[${JSON.stringify(key)}]}}`;
        expect(renderTemplate(reference, Object.fromEntries([[key, value]]))).toEqual(value);
        expect(renderTemplate(`<${reference}>`, Object.fromEntries([[key, text]]))).toBe(`<${text}>`);
      }),
      { seed: 2027, numRuns: 500 },
    );
  });

  test('compiling arbitrary text never throws, and rendering it throws only MissingValueError', () => {
    const tokens = [
      '{{',
      '}}',
      '{',
      '}',
      'input',
      '.',
      'a',
      '0',
      '[',
      ']',
      '"',
      "'",
      '`',
      '??',
      '$$',
      '$',
      '(',
      ')',
      ' ',
      '|',
      '*',
      '“',
      '”',
      '&',
    ];
    fc.assert(
      fc.property(fc.array(fc.constantFrom(...tokens), { maxLength: 8 }), (selectedTokens) => {
        const { template } = compileValue(`{{${selectedTokens.join('')}}}`);
        try {
          expect(renderValue(template, { input: { a: [1] } })).toBeDefined();
        } catch (error) {
          expect(error).toBeInstanceOf(MissingValueError);
        }
      }),
      { seed: 2027, numRuns: 5000 },
    );
  });
});

describe('references that cannot resolve', () => {
  const closedSchema = { type: 'object', properties: { ticket: { type: 'string' } }, additionalProperties: false };
  test.each([
    ['{{input.a b}}', 'is not a valid reference'],
    ["{{input.a ?? 'none}}", 'quote is never closed'],
    ['{{}}', 'is empty'],
    ['Hello {{input.a', 'never closed'],
    ['{{lenght(input)}}', 'no function lenght()'],
    ['{{length()}}', 'needs more arguments'],
    ['{{steps.sum.json.total}}', 'only workflows have steps'],
    ['{{inptu.x}}', 'Did you mean "input"?'],
    ['{{input.tickt}}', 'Did you mean "ticket"?', { input: closedSchema }],
    ['{{steps.later.text}}', 'not an earlier step', { names: ['steps'], steps: ['sum'] }],
  ])('%s: %s', (...[text, message, options]) => {
    expect(compileValue(text, options).diagnostics).toEqual([expect.stringContaining(message)]);
  });
});

describe('queries', () => {
  test('read own properties only', () => {
    expect(evaluateQuery('[constructor, map(&toString, [@]), let $a = a in __proto__]', { a: 1 })).toEqual([
      null,
      [null],
      null,
    ]);
  });

  test('report syntax and evaluation errors', () => {
    expect(findQueryError('a[?b > `1`]')).toBeUndefined();
    expect(findQueryError('constructor(a)')).toContain('no function');
    expect(() => evaluateQuery('abs(a)', { a: 'x' })).toThrow('abs(a) failed');
  });

  test('satisfy a condition only when the result is exactly true', () => {
    expect(['a == `1`', 'a', 'abs(b)', '['].map((expression) => isConditionMet(expression, { a: 1 }))).toEqual([
      true,
      false,
      false,
      false,
    ]);
  });
});
