const START_TIME_MS = Date.parse('2027-01-02T09:00:00Z');

/** Each entry has the client IP, the URI, the blocking rule or null, and the request count. */
const TRAFFIC: [string, string, string | null, number][] = [
  ['198.51.100.23', '/products', null, 120],
  ['198.51.100.23', '/cart', null, 14],
  ['198.51.100.23', '/reviews', 'SQLi_BODY', 1],
  ['192.0.2.44', '/products', null, 200],
  ['203.0.113.66', '/login', 'SQLi_BODY', 180],
  ['203.0.113.66', '/.env', null, 5],
];

export function handler(): string {
  const requests = TRAFFIC.flatMap(([clientIp, uri, rule, count]) =>
    Array.from({ length: count }, () => ({
      action: rule ? 'BLOCK' : 'ALLOW',
      terminatingRuleId: rule ?? 'Default_Action',
      httpRequest: { clientIp, uri },
    })),
  );
  return requests
    .map((request, index) => JSON.stringify({ timestamp: START_TIME_MS + index * 5000, ...request }))
    .join('\n');
}
