import type { Json } from '../util/json.ts';

/** One `{{ … }}`: a JMESPath `expression` over a {@link TemplateScope}. `written` is its source, for error messages. */
export interface Reference {
  expression: string;
  written: string;
  /** Overrides the result of `expression` for one call. Never set in a manifest. */
  value?: Json;
}

export type TextTemplate = (string | Reference)[];

/** A JSON value whose strings may contain references. A `text` that is one reference keeps the type of its value. */
export type Template =
  { literal: Json } | { text: TextTemplate } | { list: Template[] } | { object: Record<string, Template> };

/** The root identifiers that are in scope in every definition. */
export const RUN_SCOPE_NAMES = ['input', 'context', 'alert', 'incident', 'run'];

/** The data that references can read, by root identifier. */
export type TemplateScope = Record<string, Json>;
