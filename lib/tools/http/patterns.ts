import type { CompileContext } from '../../core/manifest/compile-context.ts';
import type { SecretRef, SecretRequirement } from '../../core/manifest/requirements.ts';
import type { Reference } from '../../core/manifest/template.ts';
import { getRootIdentifiers, parseExpression } from '../../core/templates/syntax.ts';
import { isObject, type Json } from '../../core/util/json.ts';
import type { PatternPart, RequestField, ValuePattern } from './config.ts';

const CREDENTIAL_NAME_PATTERN =
  /^(authorization|password|(.*[-_])?(api[-_]?key|(access|auth|api|private|subscription)[-_]?(token|key))|token)$/i;
/** The HTTP client sets these headers, since they control message framing and the connection. */
const FRAMING_HEADER_PATTERN = /^(host|content-length|transfer-encoding|connection|keep-alive|upgrade|expect)$/i;

function isSecretRef(value: Json): value is SecretRef & Json {
  return isObject(value) && typeof value.secret === 'string' && Object.keys(value).length === 1;
}

function isRequestReference({ expression }: Reference): boolean {
  return getRootIdentifiers(parseExpression(expression)).every((name) => name === 'input' || name === 'context');
}

export function isCredentialName(name: string): boolean {
  return CREDENTIAL_NAME_PATTERN.test(name);
}

export function reportHardCodedCredential(name: string, context: CompileContext): void {
  context.reportDiagnostic(
    `The credential in ${name} is hard-coded, so it would be stored in version control and in the deployed stack.`,
    'Use auth, or set it under headers or query as { secret: my-key }.',
  );
}

/** Compiles the values of one request, and records the arguments, secrets and references that they use. */
export class PatternCompiler {
  readonly usedArguments = new Set<string>();
  readonly requirements: SecretRequirement[] = [];
  /** The references to `input` and `context`, which can be validated when a run is submitted. */
  readonly references: Reference[] = [];
  readonly #names: string[];

  /** `names` are the tool's arguments. Braces around any other text are literal. */
  constructor(names: string[]) {
    this.#names = names;
  }

  compileParts(text: string, context: CompileContext): PatternPart[] {
    const template = context.compileText(text);
    this.references.push(...template.filter((part) => typeof part !== 'string').filter(isRequestReference));
    return template.flatMap((part): PatternPart[] => {
      if (typeof part !== 'string') return [part];
      const segments = part.split(/(\{[^{}]+\})/).filter(Boolean);
      return segments.map((segment) => {
        const argument = this.#names.find((name) => segment === `{${name}}`);
        if (argument === undefined) return segment;
        this.usedArguments.add(argument);
        return { argument };
      });
    });
  }

  /**
   * Reports each `{name}` that is still literal in `parts`. Outside a body, it can only be intended as a placeholder.
   */
  checkPlaceholders(parts: PatternPart[], context: CompileContext): void {
    for (const part of parts) {
      if (typeof part !== 'string' || !/^\{[\w.-]+\}$/.test(part)) continue;
      const namesHint = this.#names.length > 0 ? `, or use one of: ${this.#names.join(', ')}` : '';
      context.reportDiagnostic(
        `${part} is not a parameter of this tool.`,
        `Add it to parameters or fixed${namesHint}.`,
      );
    }
  }

  compileSecret(ref: SecretRef): SecretRef {
    this.requirements.push({ kind: 'secret', name: ref.secret });
    return ref;
  }

  compileValue(value: Json, context: CompileContext): ValuePattern {
    if (typeof value === 'string') return { text: this.compileParts(value, context) };
    if (Array.isArray(value))
      return { list: value.map((item, index) => this.compileValue(item, context.getChild(index))) };
    if (!isObject(value)) return { literal: value };
    if (isSecretRef(value)) return this.compileSecret(value);
    const entries = Object.entries(value).map(
      ([key, item]) => [key, this.compileValue(item, context.getChild(key))] as const,
    );
    this.#checkUnquotedPlaceholder(value, context);
    return { object: Object.fromEntries(entries) };
  }

  /** YAML reads an unquoted `{name}` as a mapping of that name to null. */
  #checkUnquotedPlaceholder(value: Record<string, Json>, context: CompileContext): void {
    const [key = '', ...otherKeys] = Object.keys(value);
    if (otherKeys.length > 0 || value[key] !== null || !this.#names.includes(key)) return;
    context.reportDiagnostic(`Without quotes, {${key}} is a mapping and not a placeholder.`, `Write "{${key}}".`);
  }

  compileFields(values: Record<string, unknown> | undefined, context: CompileContext): RequestField[] {
    return Object.entries(values ?? {}).map(([name, declaredValue]) => {
      const value = this.compileValue(declaredValue as Json, context.getChild(name));
      if ('text' in value) {
        this.checkPlaceholders(value.text, context.getChild(name));
        const isLiteral = value.text.every((part) => typeof part === 'string');
        if (isLiteral && isCredentialName(name)) reportHardCodedCredential(name, context.getChild(name));
      }
      return { name, value };
    });
  }

  compileHeaders(values: Record<string, unknown> | undefined, context: CompileContext): RequestField[] {
    for (const name of Object.keys(values ?? {})) {
      if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name) || FRAMING_HEADER_PATTERN.test(name)) {
        context
          .getChild(name)
          .reportDiagnostic(`"${name}" is an invalid or reserved header name.`, 'Rename or remove the header.');
      }
    }
    return this.compileFields(values, context);
  }
}
