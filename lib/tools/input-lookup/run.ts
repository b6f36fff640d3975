import { MissingValueError, resolveReference } from '../../core/templates/render.ts';
import { rewriteReference } from '../../core/templates/rewrite.ts';
import { getChildValue } from '../../core/util/child-value.ts';
import { ToolError, type ToolRunner } from '../tool-runner.ts';

const MAX_PATH_CHARS = 1000;

export const runner: ToolRunner = {
  async run(_config, args, { scope: { input = null } }) {
    const requestedPath = String(args.path).trim();
    if (requestedPath.length > MAX_PATH_CHARS)
      throw new ToolError(`A path may have at most ${MAX_PATH_CHARS} characters.`);
    // An exact top-level key takes precedence, so that "source.ip" or "Alarm Name" needs no quoting.
    const directValue = getChildValue(input, requestedPath);
    if (directValue !== undefined) return directValue;

    const rootPrefix = getChildValue(input, 'input') === undefined ? /^(\$|input)?(\.|(?=\[)|$)/ : /^\$?(\.|(?=\[)|$)/;
    const path = requestedPath.replace(rootPrefix, '');
    const expression = rewriteReference(/^(\[|$)/.test(path) ? `input${path}` : `input.${path}`, { names: ['input'] });
    if (typeof expression !== 'string') {
      throw new ToolError(`${requestedPath} ${expression.message}. Write a path such as detail["my key"][0].`);
    }
    try {
      // Only `input` is in scope, since `context` is hidden from the model.
      return resolveReference({ expression, written: requestedPath }, { input });
    } catch (error) {
      throw error instanceof MissingValueError
        ? new ToolError(`${requestedPath} has no value: ${error.reason}.`)
        : error;
    }
  },
};
