import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { type Static, Type } from 'typebox';
import { secretRefSchema } from '../../core/manifest/common-schemas.ts';
import type { CompileContext } from '../../core/manifest/compile-context.ts';
import { isObject, type JsonSchema } from '../../core/util/json.ts';
import type { ToolCompileContext, ToolDraft, ToolType } from '../tool-type.ts';
import type { FixedQuery } from './build-statement.ts';
import { isLikelyReadOnly } from './read-only.ts';
import type { SqlConfig } from './run.ts';
import { getCommand, maskLiterals, numberParameters } from './statement.ts';
import { parseConnectionTarget, URL_EXAMPLE } from './target.ts';

const DEFAULT_MAX_ROWS = 1000;
const UNSUPPORTED_COMMANDS = ['BEGIN', 'START', 'COMMIT', 'END', 'ROLLBACK', 'ABORT', 'PREPARE', 'COPY'];
const MODEL_PARAMETERS = { type: 'object', properties: { query: { type: 'string' } }, required: ['query'] };

const schema = Type.Object({
  connection: Type.Union([Type.String(), secretRefSchema]),
  ca: Type.Optional(Type.String()),
  query: Type.Optional(Type.String()),
  parameters: Type.Optional(Type.Union([Type.String(), Type.Record(Type.String(), Type.Unknown())])),
  maxRows: Type.Optional(Type.Integer({ minimum: 1, maximum: 100_000 })),
});

/** `effect` is a key of every tool. For `sql`, it also determines whether the transaction is READ ONLY. */
type SqlDefinition = Static<typeof schema> & { effect?: string };

export const sqlType: ToolType<typeof schema> = {
  schema,
  hasImplicitParameters: ({ query }) => query === undefined,
  compile(definition: SqlDefinition, context): ToolDraft<SqlConfig>[] {
    const { connection, maxRows = DEFAULT_MAX_ROWS } = definition;
    if (typeof connection === 'string') checkUrl(connection, context.getChild('connection'));
    const ca = definition.ca === undefined ? undefined : readCertificates(definition.ca, context.getChild('ca'));
    const parameters = compileParameters(definition, context);
    const query = compileQuery(definition, parameters, context);
    return [
      {
        name: context.name,
        description: describeQuery(query, maxRows),
        parameters,
        argumentNames: query?.parameters,
        runner: 'sql',
        config: { connection, ca, query, maxRows, timeoutMs: context.timeoutMs },
        identity: { connection, ca, query, maxRows },
        effect: query?.writes ? 'write' : 'read',
        needs: typeof connection === 'string' ? [] : [{ kind: 'secret', name: connection.secret }],
      },
    ];
  },
};

function checkUrl(url: string, context: CompileContext): void {
  const suggestion = 'Store the full URL in a secret, and set `connection: { secret: <name> }`.';
  try {
    if (parseConnectionTarget(url).password)
      context.reportDiagnostic('The connection contains a password.', suggestion);
  } catch (error) {
    context.reportDiagnostic((error as Error).message, `Specify ${URL_EXAMPLE}, or { secret: <name> }.`);
  }
}

function readCertificates(path: string, context: CompileContext): string | undefined {
  const suggestion = "Specify the path of a PEM file that contains the certificate of the server's CA.";
  try {
    const text = readFileSync(resolve(context.directory, path), 'utf8');
    // Only the certificates are stored in the manifest. Any other content of the file is ignored.
    const certificates = text.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g);
    if (!certificates) context.reportDiagnostic(`${path} contains no PEM certificate.`, suggestion);
    return certificates?.join('\n');
  } catch (error) {
    context.reportDiagnostic(`${path} cannot be read (${(error as NodeJS.ErrnoException).code}).`, suggestion);
    return undefined;
  }
}

function compileParameters({ query, parameters }: SqlDefinition, context: CompileContext): JsonSchema {
  if (!parameters) return query === undefined ? MODEL_PARAMETERS : { type: 'object', properties: {} };
  const keyContext = context.getChild('parameters');
  if (query === undefined) {
    keyContext.reportDiagnostic(
      '`parameters` is set without `query`.',
      'Add `query`, or remove `parameters` to let the model generate SQL.',
    );
  }
  return keyContext.compileSchema(parameters as JsonSchema | string);
}

function compileQuery(
  { query, effect }: SqlDefinition,
  { properties }: JsonSchema,
  context: ToolCompileContext,
): FixedQuery | undefined {
  const declaredProperties = isObject(properties) ? properties : {};
  const { text, names } = numberParameters(query ?? '');
  for (const name of context.fixed.filter((name) => !names.includes(name))) {
    context
      .getChild('fixed', name)
      .reportDiagnostic(`No query uses "${name}".`, `Use :${name} in \`query\`, or remove "${name}" from \`fixed\`.`);
  }
  if (query === undefined) return undefined;

  const keyContext = context.getChild('query');
  checkStatement(query, keyContext);
  for (const name of names.filter(
    (name) => !Object.hasOwn(declaredProperties, name) && !context.fixed.includes(name),
  )) {
    keyContext.reportDiagnostic(
      `The query uses :${name}, which is not declared.`,
      `Add "${name}" to \`parameters\` or \`fixed\`.`,
    );
  }
  for (const name of Object.keys(declaredProperties).filter((name) => !names.includes(name))) {
    keyContext.reportDiagnostic(
      `The query does not use the parameter "${name}".`,
      `Use :${name} outside quotes, or remove the parameter.`,
    );
  }
  return { text, parameters: names, writes: effect ? effect === 'write' : !isLikelyReadOnly(maskLiterals(query)) };
}

function checkStatement(query: string, context: CompileContext): void {
  const maskedSql = maskLiterals(query);
  const command = getCommand(maskedSql);
  if (!command)
    context.reportDiagnostic(
      'The query contains no statement.',
      'Add a statement, or remove `query` to let the model generate SQL.',
    );
  if (UNSUPPORTED_COMMANDS.includes(command)) {
    context.reportDiagnostic(
      `A query cannot be ${command}.`,
      'Specify one statement. Each call runs in a separate transaction.',
    );
  } else if (/;\s*[^\s;]/.test(maskedSql)) {
    context.reportDiagnostic(
      'The query contains multiple statements.',
      'Combine them with WITH, or define one tool per statement.',
    );
  }
  if (/(?<![\w$])\$\d/.test(maskedSql))
    context.reportDiagnostic('The query has a numbered parameter.', 'Use :name instead of $1.');
  if (/\{\{\s*(input|context|alert)\b/.test(query) || maskedSql.includes('{{')) {
    context.reportDiagnostic(
      'A query cannot contain a reference.',
      'Use :name, and set name to the reference under `fixed`.',
    );
  }
}

function describeQuery(query: FixedQuery | undefined, maxRows: number): string {
  if (!query)
    return `Runs one read-only PostgreSQL query, for up to ${maxRows} rows. See information_schema for tables.`;
  return query.writes ? 'Runs a fixed SQL statement that changes data.' : 'Runs a fixed SQL query.';
}
