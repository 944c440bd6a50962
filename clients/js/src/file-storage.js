import { callbackFailed } from "./errors.js";
import { ownerKey } from "./storage-queue.js";

/** @import { TidingsError } from "./errors.js" */
/** @import { OutgoingFile } from "./file-types.js" */
/** @import { ResolvedOptions } from "./options.js" */

/** @typedef {{ id: string, at: number, data: Blob }} StoredFile */

/** A younger file may belong to a send that another tab is just storing. */
const ORPHAN_MS = 3_600_000;

/**
 * The bytes of one user's unsent files, in the app's `fileStorage`. No send waits for a save, and
 * saving has no time limit, because a large file can take long.
 */
export class FileStorage {
  /** @type {Promise<unknown>} */
  idle = Promise.resolve();
  #storage;
  #prefix;
  #onError;
  /** The ids of the files that need not be saved again. @type {Set<string>} */
  #saved = new Set();

  /**
   * @param {ResolvedOptions} options
   * @param {(error: TidingsError) => void} onError
   */
  constructor({ fileStorage, url, user }, onError) {
    this.#storage = fileStorage;
    this.#prefix = `tidings-file:${ownerKey({ url, user })}:`;
    this.#onError = onError;
  }

  /** @param {OutgoingFile} file */
  save({ id, data }) {
    this.#run(async (storage) => {
      if (!data || this.#saved.has(id)) return;
      await storage.save(this.#prefix + id, { id, at: Date.now(), data });
      this.#saved.add(id);
    });
  }

  /**
   * Gives the file its `data`, if that is stored.
   * @param {OutgoingFile} file
   */
  restore(file) {
    return this.#run(async (storage) => {
      const [stored] = await storage.load(this.#prefix + file.id);
      file.data = stored?.data;
      if (stored) this.#saved.add(file.id);
    });
  }

  /** @param {{ id: string }} file */
  remove({ id }) {
    this.#run((storage) => {
      this.#saved.delete(id);
      return storage.remove(this.#prefix + id);
    });
  }

  /**
   * Removes what a crash has left behind.
   * @param {Set<string>} wanted The ids of the files that sends have.
   */
  removeOrphans(wanted) {
    this.clear(({ id, at }) => !wanted.has(id) && at + ORPHAN_MS < Date.now());
  }

  /** @param {(file: StoredFile) => boolean} [matches] */
  clear(matches = () => true) {
    return this.#run(async (storage) => {
      for (const file of await storage.load(this.#prefix))
        if (matches(file)) await storage.remove(this.#prefix + file.id);
    });
  }

  /** @param {(storage: NonNullable<ResolvedOptions["fileStorage"]>) => unknown} work */
  #run(work) {
    this.idle = this.idle
      .then(() => this.#storage && work(this.#storage))
      .catch((cause) => this.#onError(callbackFailed("the file storage", cause, "fileStorage")));
    return this.idle;
  }
}
