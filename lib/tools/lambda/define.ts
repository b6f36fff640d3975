import Type from 'typebox';
import { REGION_PATTERN } from '../aws/patterns.ts';
import { compileParameters, parametersSchema } from '../code/shared-keys.ts';
import type { ToolType } from '../tool-type.ts';
import type { LambdaTarget } from './invoke.ts';

const schema = Type.Object({
  function: Type.String(),
  region: Type.Optional(Type.String()),
  parameters: Type.Optional(parametersSchema),
});

/** A function name, partial ARN or full ARN, with an optional version or alias. */
const FUNCTION_IDENTIFIER_PATTERN =
  /^(?:(?:arn:(?<partition>aws[a-z-]*):lambda:(?<region>[a-z0-9-]+):)?(?<account>\d{12}):function:)?(?<name>[\w-]{1,64}(?::[\w$.-]{1,128})?)$/;

export const lambdaType: ToolType<typeof schema> = {
  schema,
  compile(definition, context) {
    const parameters = compileParameters(definition.parameters, context);
    const parts = FUNCTION_IDENTIFIER_PATTERN.exec(definition.function.trim());
    if (!parts?.groups) {
      context
        .getChild('function')
        .reportDiagnostic(
          `"${definition.function}" is not the name or ARN of a Lambda function.`,
          'Specify my-function, my-function:live or arn:aws:lambda:us-east-1:123456789012:function:my-function.',
        );
      return [];
    }

    const { partition, account, name, region = definition.region } = parts.groups;
    if (definition.region && definition.region !== region) {
      context
        .getChild('region')
        .reportDiagnostic(`The function's ARN specifies the region ${region}.`, 'Remove `region`.');
    } else if (region !== undefined && !REGION_PATTERN.test(region)) {
      context
        .getChild(definition.region === undefined ? 'function' : 'region')
        .reportDiagnostic(`"${region}" is not an AWS region.`, 'Specify a region, such as us-east-1.');
    }

    const regionAndAccount = `${region ?? `\${AWS::Region}`}:${account ?? `\${AWS::AccountId}`}`;
    const arn = `arn:${partition ?? `\${AWS::Partition}`}:lambda:${regionAndAccount}:function:${name}`;
    const config: LambdaTarget = { name: parts[0], ...(region && { region }) };
    return [
      {
        name: context.name,
        description: `Invokes the Lambda function ${name}.`,
        parameters,
        runner: 'lambda',
        config,
        effect: 'write',
        needs: [{ kind: 'iam', actions: ['lambda:InvokeFunction'], resources: [arn] }],
      },
    ];
  },
};
