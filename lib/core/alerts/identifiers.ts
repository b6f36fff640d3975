const GUARDDUTY_ARN_PATTERN = /^arn:[\w-]+:guardduty:[^/]+\/[^/]+\/finding\//;
/** ASFF prefixes a type with its own categories, and replaces the `/` after the resource type with `-` or `.`. */
const FINDING_TYPE_PATTERN = /(?:^|\/)([A-Z][A-Za-z]+):([A-Z]\w*)[/.-]([^\s/]+)$/;
/** In the ASFF form of some types, the category replaces the threat purpose: `TTPs/Initial Access/IAMUser-…`. */
const CATEGORY_TYPE_PATTERN = /^TTPs\/([A-Za-z ]+)\/(IAMUser)-([^\s/]+)$/;

/** Returns the id of a GuardDuty finding for its ARN, which Security Hub uses as the id. Other ids are unchanged. */
export function normalizeAlertId(id: string): string {
  return id.replace(GUARDDUTY_ARN_PATTERN, '');
}

/** Returns GuardDuty's own form of a finding type for its ASFF form. Any other `type` is unchanged. */
export function normalizeAlertType(type: string | null | undefined): string | null {
  if (!type) return null;
  const [, purpose, resourceType, name] = FINDING_TYPE_PATTERN.exec(type) ?? CATEGORY_TYPE_PATTERN.exec(type) ?? [];
  return purpose ? `${purpose.replaceAll(' ', '')}:${resourceType}/${name}` : type;
}
