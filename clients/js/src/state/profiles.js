/** @import { PublicProfile } from "../protocol.js" */

/** The profiles that are known. An empty or hidden one is left out. */
export class Profiles {
  /** @type {Map<string, PublicProfile>} */
  #byUser = new Map();
  /** @type {ReadonlyMap<string, PublicProfile> | undefined} */
  #copy;

  /** The same map until something changes. */
  get all() {
    this.#copy ??= new Map(this.#byUser);
    return this.#copy;
  }

  /**
   * @param {PublicProfile} profile
   * @returns {boolean} Whether that has changed anything.
   */
  put(profile) {
    const { user } = profile;
    const known = this.#byUser.get(user) ?? { user };
    if (JSON.stringify(known) === JSON.stringify(profile)) return false;
    if (Object.keys(profile).length > 1) this.#byUser.set(user, profile);
    else this.#byUser.delete(user);
    this.#copy = undefined;
    return true;
  }

  /** @param {(user: string) => boolean} isKept */
  keepOnly(isKept) {
    for (const user of this.#byUser.keys()) if (!isKept(user)) this.put({ user });
  }
}
