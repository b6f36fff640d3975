/** The files that index.html loads from `console/`, and their media types. */
export const CONSOLE_ASSETS = {
  'main.js': 'text/javascript',
  'main.css': 'text/css',
  'icon.svg': 'image/svg+xml',
};

/** Returns the headers of a console file. The page may connect only to its own origin and to `connectOrigins`. */
export function buildConsoleHeaders(mediaType: string, connectOrigins: string[] = []): Record<string, string> {
  const contentSecurityPolicy = [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self' data:",
    ["connect-src 'self'", ...new Set(connectOrigins)].join(' '),
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ];
  return {
    'content-type': `${mediaType}; charset=utf-8`,
    'content-security-policy': contentSecurityPolicy.join('; '),
    'cache-control': 'no-store',
    'referrer-policy': 'no-referrer',
    'x-content-type-options': 'nosniff',
  };
}
