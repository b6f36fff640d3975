import type { CompileContext } from '../../core/manifest/compile-context.ts';
import type { Template } from '../../core/manifest/template.ts';
import { findDeclaredSchema, type ReferenceScope } from '../../core/templates/resolve-paths.ts';
import { parseExpression, toValuePath } from '../../core/templates/syntax.ts';
import { isObject, toText } from '../../core/util/json.ts';
import { suggestName } from '../../core/util/suggest.ts';

/**
 * Reports the `cases` that the enum of `selector` excludes, since they would silently never match. `context` is
 * the context of the `cases` key.
 */
export function checkCases(selector: Template, cases: string[], scope: ReferenceScope, context: CompileContext): void {
  const [reference, ...otherParts] = 'text' in selector ? selector.text : [];
  if (typeof reference !== 'object' || otherParts.length > 0) return;
  const { schema } = findDeclaredSchema(toValuePath(parseExpression(reference.expression)) ?? [], scope);
  if (!isObject(schema) || !Array.isArray(schema.enum)) return;
  const values = schema.enum.map((value) => toText(value));
  for (const name of cases.filter((caseName) => !values.includes(caseName)))
    context
      .getChild(name)
      .reportDiagnostic(`The enum of ${reference.written} does not include "${name}".`, suggestName(name, values));
}
