import type { HandlerName } from '../../../statemachines/index.ts';
import type { Services } from '../../engine/services.ts';

/** Loads the handler that each Lambda function in `lambdas/` wraps. */
export const handlerLoaders: Record<
  HandlerName,
  () => Promise<(services: Services, event: never) => Promise<unknown>>
> = {
  start: async () => (await import('../../engine/agent/start.ts')).handleStartState,
  think: async () => (await import('../../engine/agent/model-step.ts')).handleModelStep,
  tool: async () => (await import('../../engine/tool-calls/claim-and-run.ts')).handleToolState,
  format: async () => (await import('../../engine/agent/finalize.ts')).finalizeAgentRun,
  wait: async () => (await import('../../engine/approvals/wait.ts')).handleWaitState,
  step: async () => (await import('../../engine/workflow/step.ts')).handleWorkflowStep,
  finish: async () => (await import('../../engine/workflow/finish.ts')).finalizeWorkflowRun,
};
