// Accounts, each a file with the hash of its password. Your app has a database for this.

import { mkdir, readFile, writeFile } from "node:fs/promises";
import { hash, verify } from "@node-rs/argon2";

const FOLDER = "../accounts";

/** @typedef {{ user: string, password: string }} Credentials */

/**
 * A name becomes a file's name, so check this before anything else.
 * @param {{ user?: unknown, password?: unknown }} [credentials]
 */
export function isValid({ user, password } = {}) {
  if (typeof user !== "string" || typeof password !== "string") return false;
  return /^[a-z0-9]{1,32}$/.test(user) && /^.{8,128}$/su.test(password);
}

/**
 * Returns false if the name is taken.
 * @param {Credentials} credentials
 */
export async function create({ user, password }) {
  await mkdir(FOLDER, { mode: 0o700, recursive: true });
  return writeFile(`${FOLDER}/${user}`, await hash(password), { flag: "wx" }).then(
    () => true,
    (error) => (error.code === "EEXIST" ? false : Promise.reject(error)),
  );
}

/** @param {Credentials} credentials */
export function hasPassword({ user, password }) {
  return readFile(`${FOLDER}/${user}`, "utf8").then(
    (hashed) => verify(hashed, password),
    (error) => (error.code === "ENOENT" ? false : Promise.reject(error)),
  );
}
