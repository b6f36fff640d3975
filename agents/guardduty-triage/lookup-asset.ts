import inventory from './inventory.json' with { type: 'json' };

export function handler({ id }: { id: string }): object {
  const asset = inventory.assets.find((candidate) => candidate.id === id);
  return { id, known: asset !== undefined, ...asset };
}
