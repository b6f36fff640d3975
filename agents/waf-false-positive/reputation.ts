const SCORES = new Map([
  ['203.0.113.66', 97],
  ['198.51.100.23', 0],
]);

export function handler({ ip }: { ip: string }): object {
  return { ip, known: SCORES.has(ip), score: SCORES.get(ip) ?? 0 };
}
