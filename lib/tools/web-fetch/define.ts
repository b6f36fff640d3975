import { domainToASCII } from 'node:url';
import { Type } from 'typebox';
import type { CompileContext } from '../../core/manifest/compile-context.ts';
import type { ToolType } from '../tool-type.ts';
import type { WebFetchConfig } from './run.ts';

const schema = Type.Object({
  allow: Type.Optional(Type.Array(Type.String(), { minItems: 1 })),
  allowPrivate: Type.Optional(Type.Boolean()),
});

const ANY_HOST = '*';

/** Normalizes `hostPattern` to lower case and Punycode, as in a parsed URL. */
function compileHost(hostPattern: string, context: CompileContext): string {
  if (hostPattern.trim() === ANY_HOST) return ANY_HOST;
  const [, wildcard = '', name = ''] = hostPattern.trim().match(/^(\*\.)?([^/:*?#@]+?)\.?$/) ?? [];
  const host = domainToASCII(name);
  if (!host)
    context.reportDiagnostic(
      `"${hostPattern}" is not a host name.`,
      'Specify a host name, such as example.com or *.example.com.',
    );
  return wildcard + host;
}

export const webFetchType: ToolType<typeof schema> = {
  schema,
  compile(definition, context) {
    const hosts = definition.allow?.map((host, index) => compileHost(host, context.getChild('allow', index)));
    const allowedHosts = hosts?.includes(ANY_HOST) ? undefined : hosts;
    const config: WebFetchConfig = { allow: allowedHosts, allowPrivate: definition.allowPrivate };
    return [
      {
        name: context.name,
        description: `Reads a web page as text.${allowedHosts ? ` Only on ${allowedHosts.join(', ')}.` : ''}${hosts ? '' : ' Copy the URL exactly from the task or a result.'}`,
        parameters: { type: 'object', properties: { url: { type: 'string' } }, required: ['url'] },
        urlArgument: hosts ? undefined : 'url',
        runner: 'web_fetch',
        config,
        effect: 'read',
        needs: [],
      },
    ];
  },
};
