import type { ConsoleUser } from '../api/contract/console.ts';
import { type ApiRoute, PERMISSIONS, type Permission, ROUTES, type RouteId } from '../api/contract/routes.ts';

let signedInUser: ConsoleUser | undefined;

/** Called once, before any screen renders. The page reloads if another user signs in. */
export function setUser(user: ConsoleUser | undefined): void {
  signedInUser = user;
}

/** Returns the user of the hosted console, or undefined under `stepagent dev`. */
export function getUser(): ConsoleUser | undefined {
  return signedInUser;
}

function hasPermission(permission: Permission): boolean {
  return (signedInUser?.permissions ?? PERMISSIONS).includes(permission);
}

/** Whether the user has a permission that the API route accepts. Use it to omit a control that would get a 403. */
export function canRequest(routeId: RouteId): boolean {
  return (ROUTES[routeId] as ApiRoute).permissions.some(hasPermission);
}

/** Returns a sentence such as "Deciding this call requires the approve permission." */
export function describeRequiredPermission(action: string, routeId: RouteId): string {
  return `${action} requires the ${ROUTES[routeId].permissions.join(' or ')} permission.`;
}
