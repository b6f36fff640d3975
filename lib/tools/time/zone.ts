export const ZONE_SUGGESTION = 'Use an IANA name, such as Europe/Paris or UTC.';

/** Returns the IANA time zone `name` in its standard capitalization. Returns undefined for an offset or other text. */
export function findTimeZone(name: string): string | undefined {
  if (!/^[a-z][\w/+-]*$/i.test(name)) return undefined;
  try {
    return Temporal.Now.zonedDateTimeISO(name).timeZoneId;
  } catch {
    return undefined;
  }
}

/** Abbreviations are rejected, since EST, for example, names a zone with no daylight saving time. */
export function isTimeZone(zone: string): boolean {
  return /\/|^(UTC|GMT)$/i.test(zone) && findTimeZone(zone) !== undefined;
}
