import type { Client } from '../client/index.ts';
import { isApprovalFinal } from '../core/approvals/approval.ts';
import { printDecision } from './output/approval.ts';
import { printStderr } from './output/terminal.ts';

/** Prints the decision and the outcome of each approval that a command has answered. */
export class DecisionReporter {
  readonly #client: Client;
  readonly #approvalRefs = new Set<{ runId: string; id: string }>();

  constructor(client: Client) {
    this.#client = client;
  }

  addApproval(runId: string, id: string): void {
    this.#approvalRefs.add({ runId, id });
  }

  /** Prints each approval once, when its outcome is final. */
  async printFinalDecisions(): Promise<void> {
    for (const ref of this.#approvalRefs) {
      // The decision is recorded, so a failed read must not fail the command. The call's result is printed anyway.
      const approval = await this.#client.getApproval(ref.runId, ref.id).catch(() => undefined);
      if (!approval || !isApprovalFinal(approval)) continue;
      this.#approvalRefs.delete(ref);
      printDecision(printStderr, { ...approval, id: ref.id });
    }
  }
}
