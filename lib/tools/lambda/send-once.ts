import { isRejectionStatus } from '../network/rejection.ts';
import { ToolError, ToolNotStartedError } from '../tool-runner.ts';

/** The subset of an SDK command that `sendCommandOnce` uses. */
export interface SdkCommand {
  middlewareStack: {
    add(
      middleware: <Args, Result>(next: (args: Args) => Result) => (args: Args) => Result,
      options: { step: 'deserialize' },
    ): void;
  };
}

type SdkError = Error & { code?: string; syscall?: string; $metadata?: { httpStatusCode?: number } };

const THROTTLING_ERROR_PATTERN =
  /Throttl|TooManyRequests|RequestLimitExceeded|ProvisionedThroughputExceeded|^SlowDown$/;
const CONNECT_ERROR_CODES = new Set(['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN']);
const TLS_HANDSHAKE_ERROR_PATTERN = /before secure TLS connection was established/;

/** Sends `command` with `send`, whose client must not retry. Errors follow the contract of `ToolRunner.run`. */
export async function sendCommandOnce<Command extends SdkCommand, Output>(
  command: Command,
  send: (command: Command) => Promise<Output>,
): Promise<Output> {
  // The `deserialize` step follows signing, so an earlier failure, such as missing credentials, sent nothing.
  let isSigned = false;
  command.middlewareStack.add(
    (next) => (args) => {
      isSigned = true;
      return next(args);
    },
    { step: 'deserialize' },
  );

  try {
    return await send(command);
  } catch (error) {
    const { name, message, code = '', syscall, $metadata } = error as SdkError;
    const status = $metadata?.httpStatusCode ?? 0;
    const text = `${name}: ${message || code}`;
    if (
      !isSigned ||
      CONNECT_ERROR_CODES.has(code) ||
      syscall === 'connect' ||
      TLS_HANDSHAKE_ERROR_PATTERN.test(message)
    )
      throw new ToolError(`Nothing was sent to AWS. ${text}`);
    if (status === 429 || THROTTLING_ERROR_PATTERN.test(name)) throw new ToolNotStartedError(text);
    throw isRejectionStatus(status, name) ? new ToolError(text, { cause: error }) : new Error(text, { cause: error });
  }
}
