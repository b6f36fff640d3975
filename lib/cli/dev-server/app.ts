import { readFile } from 'node:fs/promises';
import { Hono, type MiddlewareHandler } from 'hono';
import { buildConsoleHeaders, CONSOLE_ASSETS } from '../../api/console/page.ts';
import { createProblemResponse, HttpError, toHttpError } from '../../api/http-error.ts';
import { createTokenIdentityResolver } from '../../api/identity/token.ts';
import { checkQueryNames } from '../../api/queries.ts';
import { getPackagePath } from '../../core/util/package-path.ts';
import { printLogEvent } from '../target.ts';

/** Middleware for a route that takes no query parameters. */
export const rejectQueryParameters: MiddlewareHandler = (context, next) => {
  checkQueryNames(context);
  return next();
};

/**
 * Serves the static files without authentication, since they contain no data. Routes under `protectedPath` require
 * `token`.
 */
export function createConsoleApp(token: string, protectedPath: string): Hono {
  const app = new Hono();
  for (const [file, mediaType] of Object.entries({ 'index.html': 'text/html', ...CONSOLE_ASSETS })) {
    const headers = buildConsoleHeaders(mediaType);
    app.get(
      file in CONSOLE_ASSETS ? `/console/${file}` : '/',
      rejectQueryParameters,
      async () => new Response(await readFile(getPackagePath('dist', 'console', file)), { headers }),
    );
  }
  const identifyCaller = createTokenIdentityResolver(token);
  app.use(protectedPath, async (context, next) => {
    if (!(await identifyCaller(context))) throw new HttpError(401, 'The request has no valid credentials.');
    await next();
    context.header('cache-control', 'no-store');
    context.header('x-content-type-options', 'nosniff');
  });
  return app.onError((error) => createProblemResponse(toHttpError(error, printLogEvent)));
}
