import type { ProblemDocument } from '../api/contract/types.ts';
import { StepagentError } from '../core/util/errors.ts';
import { parseJson } from '../core/util/json.ts';
import { truncateText } from '../core/util/text.ts';

/** An error response from the API, or from a gateway in front of it. */
export class ApiError extends StepagentError {
  override readonly name = 'ApiError';
  readonly code = 'api_error';
  readonly status: number;
  readonly problem: ProblemDocument;

  constructor(problem: ProblemDocument) {
    super(problem.detail);
    this.status = problem.status;
    this.problem = problem;
  }
}

export async function readApiError(response: Response): Promise<ApiError> {
  const { status, statusText: title, headers } = response;
  const text = await response.text();
  const isProblemDocument = headers.get('content-type')?.startsWith('application/problem+json');
  const fallbackProblem = {
    type: 'about:blank',
    title,
    status,
    detail: `${status} ${title}: ${truncateText(text, 500)}`,
  };
  return new ApiError(isProblemDocument ? { ...parseJson(text), status } : fallbackProblem);
}
