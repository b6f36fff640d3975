import { Type } from 'typebox';
import type { ToolType } from '../tool-type.ts';
import type { TimeConfig } from './run.ts';
import { isTimeZone, ZONE_SUGGESTION } from './zone.ts';

const schema = Type.Object({ zone: Type.Optional(Type.String()) });

export const timeType: ToolType<typeof schema> = {
  schema,
  hasSmallResults: true,
  compile({ zone = 'UTC' }, context) {
    if (!isTimeZone(zone)) context.getChild('zone').reportDiagnostic(`"${zone}" is not a time zone.`, ZONE_SUGGESTION);
    return [
      {
        name: context.name,
        description: 'The date, time and weekday in a zone, now or at a given instant.',
        parameters: {
          type: 'object',
          properties: {
            zone: { type: 'string', description: `IANA name; default ${zone}` },
            at: { type: ['string', 'number'], description: 'ISO 8601 with offset, or epoch seconds or ms' },
          },
        },
        runner: 'time',
        config: { zone } satisfies TimeConfig,
        effect: 'read',
        needs: [],
      },
    ];
  },
};
