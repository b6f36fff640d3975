import type { SecretRef } from '../../core/manifest/requirements.ts';
import type { TemplateScope } from '../../core/manifest/template.ts';
import { embedValue, toSkeleton } from '../../core/templates/embed.ts';
import { renderValue } from '../../core/templates/render.ts';
import { type Destination, hasOwnCondition } from '../../core/templates/text-syntax.ts';
import type { Json, JsonObject } from '../../core/util/json.ts';
import { isPlaceholder, type PatternPart, type ValuePattern } from './config.ts';

/** The sources of values for a request template. */
export interface RenderInputs {
  args: JsonObject;
  scope: TemplateScope;
  readSecret(ref: SecretRef): Promise<string>;
}

export function renderPart(part: PatternPart, { args, scope }: RenderInputs): Json | undefined {
  if (typeof part === 'string') return part;
  if (!isPlaceholder(part)) return renderValue({ text: [part] }, scope);
  return Object.hasOwn(args, part.argument) ? args[part.argument] : undefined;
}

export function getLabel(part: Exclude<PatternPart, string>): string {
  return isPlaceholder(part) ? part.argument : part.written;
}

/**
 * Whether `parts` are omitted: they have placeholders, and every such argument is absent. They are kept if they also
 * have a reference or a literal condition, since a model could otherwise remove a tenant filter by omitting an
 * argument.
 */
export function isOmitted(parts: PatternPart[], renderInputs: RenderInputs, destination: Destination): boolean {
  const variableParts = parts.filter((part) => typeof part !== 'string');
  const isEmpty = variableParts.every(
    (part) => isPlaceholder(part) && (renderPart(part, renderInputs) ?? null) === null,
  );
  return variableParts.length > 0 && isEmpty && !hasOwnCondition(toSkeleton(parts), destination);
}

/** Returns undefined for an omitted value. */
export async function renderPattern(
  pattern: ValuePattern,
  renderInputs: RenderInputs,
  destination: Destination,
): Promise<Json | undefined> {
  if ('literal' in pattern) return pattern.literal;
  if ('secret' in pattern) return renderInputs.readSecret(pattern);
  if ('list' in pattern) {
    const items = await Promise.all(pattern.list.map((item) => renderPattern(item, renderInputs, destination)));
    return items.filter((item) => item !== undefined);
  }
  if ('object' in pattern) {
    const entries = await Promise.all(
      Object.entries(pattern.object).map(async ([key, item]) => [
        key,
        await renderPattern(item, renderInputs, { name: key }),
      ]),
    );
    return Object.fromEntries(entries.filter(([, item]) => item !== undefined));
  }
  const [firstPart, ...otherParts] = pattern.text;
  if (firstPart !== undefined && otherParts.length === 0) return renderPart(firstPart, renderInputs);
  if (isOmitted(pattern.text, renderInputs, destination)) return undefined;
  const texts = pattern.text.map((part, index, parts) => {
    if (typeof part === 'string') return part;
    return embedValue(
      parts,
      index,
      { label: getLabel(part), value: renderPart(part, renderInputs) ?? '' },
      destination,
    );
  });
  return texts.join('');
}
