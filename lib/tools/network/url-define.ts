import type { CompileContext } from '../../core/manifest/compile-context.ts';

/** Validates a URL in a tool definition. Returns undefined after reporting a diagnostic. */
export function checkUrl(
  text: string,
  options: { sendsSecret: boolean; allowPrivate?: boolean },
  context: CompileContext,
): URL | undefined {
  const reportInvalidUrl = (message: string, suggestion: string): undefined =>
    void context.reportDiagnostic(message, suggestion);
  if (/^[^/]*(\/\/[^/?#]*)?[{}]/.test(text)) {
    return reportInvalidUrl(
      'The scheme, host and port of a URL cannot come from an argument or a reference.',
      'Use literal values, or store the full URL in a secret.',
    );
  }
  if (!/^https?:\/\/[^/]/i.test(text) || !URL.canParse(text)) {
    return reportInvalidUrl(
      'This is not an absolute http or https URL.',
      'Specify a URL, such as https://api.example.com/v1.',
    );
  }
  const url = new URL(text);
  if (url.username || url.password) {
    return reportInvalidUrl(
      'The URL contains a credential.',
      'Use auth: { basic: { username, password: { secret: my-key } } }.',
    );
  }
  if (url.protocol === 'http:' && options.sendsSecret && !options.allowPrivate) {
    return reportInvalidUrl(
      'A secret would be sent unencrypted to this http URL.',
      'Use https or, for a host on a private network, set allowPrivate: true.',
    );
  }
  return url;
}
