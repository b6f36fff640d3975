import { evaluateQuery } from '../../core/templates/query.ts';
import { isObject, type Json } from '../../core/util/json.ts';
import type { ToolRunner } from '../tool-runner.ts';
import { type AwsTarget, invokeTarget } from './invoke.ts';
import type { AwsEvent, AwsResult } from './protocol.ts';

export interface AwsConfig extends AwsTarget {
  /** Selects one of the function's operations, such as `ec2:StopInstances`. */
  action: string;
  options: Pick<AwsEvent, 'encoding' | 'paging' | 'limit'>;
  select?: string;
}

export const runner: ToolRunner<AwsConfig> = {
  async run(config, args, context) {
    const response = await invokeTarget(config, { ...config.options, action: config.action, input: args }, context);
    context.write?.confirm();
    context.checkResult?.(response.result);
    return buildOutput(response, config.select);
  },
};

function buildOutput({ result, more: truncationReason }: AwsResult, select: string | undefined): Json {
  const selectedValue = select === undefined ? result : evaluateQuery(select, result);
  if (truncationReason === undefined) return selectedValue;
  return isObject(selectedValue)
    ? { more: truncationReason, ...selectedValue }
    : { more: truncationReason, result: selectedValue };
}
