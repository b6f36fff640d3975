import { CustomResource, Duration, Tags } from 'aws-cdk-lib';
import type { Role } from 'aws-cdk-lib/aws-iam';
import { CfnStateMachine, type StateMachine } from 'aws-cdk-lib/aws-stepfunctions';
import { Construct } from 'constructs';
import type { IndexName } from '../io/storage/layout.ts';
import { CLEANUP_TAG } from '../runtime/aws/settings.ts';
import { createSharedFunction, type FunctionBackend } from './functions.ts';
import { grantActions } from './grants.ts';

interface CleanupBackend extends Construct, FunctionBackend {
  grantList(role: Role, indexes: IndexName[]): void;
  getArnPatterns(resource: 'stateMachine' | 'execution'): string[];
}

const CLEANUP_TIMEOUT = Duration.minutes(15);

/** Ends a state machine's runs and executions before CloudFormation deletes it, which would otherwise wait for them. */
export class MachineCleanup extends Construct {
  readonly #serviceToken: string;

  constructor(backend: CleanupBackend, id: string) {
    super(backend, id);
    const { lambda, role } = createSharedFunction(this, 'Function', backend, {
      handler: 'cleanup',
      roleId: 'Role',
      timeoutMs: CLEANUP_TIMEOUT.toMilliseconds(),
      memorySize: 512,
    });
    backend.grantList(role, ['openRuns']);
    const reason = "The prefix matches only this backend's state machines.";
    grantActions(
      role,
      ['states:ListTagsForResource', 'states:ListExecutions'],
      backend.getArnPatterns('stateMachine'),
      reason,
    );
    grantActions(role, ['states:StopExecution'], backend.getArnPatterns('execution'), reason);
    this.#serviceToken = lambda.functionArn;
  }

  /** Adds a custom resource that depends on `stateMachine`, and so is deleted before it. */
  addMachine(scope: Construct, stateMachine: StateMachine): void {
    Tags.of(stateMachine).add(CLEANUP_TAG, 'true', { includeResourceTypes: [CfnStateMachine.CFN_RESOURCE_TYPE_NAME] });
    new CustomResource(scope, 'MachineCleanup', {
      resourceType: 'Custom::StepagentMachineCleanup',
      serviceToken: this.#serviceToken,
      serviceTimeout: CLEANUP_TIMEOUT,
      properties: { StateMachineArn: stateMachine.stateMachineArn },
    });
  }
}
