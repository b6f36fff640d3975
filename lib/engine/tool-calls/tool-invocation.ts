import type { TemplateScope } from '../../core/manifest/template.ts';
import type { Tool } from '../../core/manifest/tool.ts';
import type { Manifest } from '../../core/manifest/workflow.ts';
import type { Masker } from '../../core/masking/masker.ts';
import type { CallResult } from '../../runs/log/records.ts';
import type { Run } from '../../runs/log/run.ts';
import type { DeployedDefinition, Services } from '../services.ts';

export interface ToolExecutionContext {
  services: Services;
  deployedDefinition: DeployedDefinition<Manifest>;
  run: Run;
  tool: Tool;
  scope: TemplateScope;
}

export interface ToolInvocation extends ToolExecutionContext {
  signal: AbortSignal;
  masker: Masker;
}

/** The result fields, other than `output`, that a call accumulates. */
export type ToolCallMetadata = Pick<
  CallResult,
  'usage' | 'sources' | 'files' | 'responseMetadata' | 'documents' | 'appendix' | 'attached'
>;
