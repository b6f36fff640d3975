import { createHash } from 'node:crypto';

export function handler({ title, team }: { title: string; team: string }): object {
  const ticketNumber = createHash('sha256').update(title).digest().readUInt16BE();
  return { key: `${team.toUpperCase()}-${ticketNumber}`, title };
}
