// With tenants, a user's id is `TENANT/SUBJECT`, and users reach only those of their own tenant.

/**
 * Returns `TENANT/`, or nothing for an id without a tenant.
 * @param {string} user
 */
export function tenantOf(user) {
  return user.slice(0, user.indexOf("/") + 1);
}

/**
 * Returns the id that the user means, since they need not type their own tenant.
 * @param {string} typed
 * @param {string} me
 */
export function idOf(typed, me) {
  return typed === "" || typed.includes("/") ? typed : tenantOf(me) + typed;
}
