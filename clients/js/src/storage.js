/**
 * Where unsent messages, or a `ChatState`'s cache, are kept. Each send has a key of its own, so
 * clients that share a storage never write over each other's. Any method may return a promise.
 * @template [Value=string]
 * @typedef {object} Storage
 * @property {(prefix: string) => Value[] | Promise<Value[]>} load The values of the keys that
 *   start with `prefix`, in any order.
 * @property {(key: string, value: Value) => unknown} save
 * @property {(key: string) => unknown} remove
 */

/**
 * @typedef {object} WebStorage
 * @property {number} length
 * @property {(index: number) => string | null} key
 * @property {(key: string) => string | null} getItem
 * @property {(key: string, value: string) => void} setItem
 * @property {(key: string) => void} removeItem
 */

/**
 * @param {WebStorage} area `localStorage` or `sessionStorage`.
 * @returns {Storage}
 */
export function webStorage(area) {
  return {
    load: (prefix) =>
      Array.from({ length: area.length }, (_, index) => area.key(index) ?? "")
        .filter((key) => key.startsWith(prefix))
        .flatMap((key) => area.getItem(key) ?? []),
    save: (key, value) => area.setItem(key, value),
    remove: (key) => area.removeItem(key),
  };
}

const STORE = "values";

/**
 * A storage in the browser's IndexedDB, which has room for a `ChatState`'s cache, and for files.
 * @param {string} [name] The database's name.
 * @returns {Storage<any>}
 */
export function indexedDbStorage(name = "tidings") {
  /** @type {Promise<IDBDatabase> | undefined} */
  let opened;
  /** @returns {Promise<IDBDatabase>} */
  const open = () =>
    new Promise((resolve, reject) => {
      const request = indexedDB.open(name);
      request.onupgradeneeded = () => request.result.createObjectStore(STORE);
      request.onerror = () => reject(request.error);
      request.onsuccess = () => {
        const database = request.result;
        // An open connection would keep others from deleting the database.
        database.onversionchange = database.onclose = () => {
          database.close();
          opened = undefined;
        };
        resolve(database);
      };
    });
  /**
   * @param {IDBTransactionMode} mode
   * @param {(store: IDBObjectStore) => IDBRequest} work
   * @param {boolean} [hasBlob]
   * @returns {Promise<any>}
   */
  const transact = async (mode, work, hasBlob) => {
    try {
      opened ??= open();
      const transaction = (await opened).transaction(STORE, mode);
      const request = work(transaction.objectStore(STORE));
      // A page that is closing does not live to commit by itself. But after a commit, WebKit hides
      // that it could not store a `Blob`, as in a private window.
      if (!hasBlob) transaction.commit();
      return await new Promise((resolve, reject) => {
        transaction.oncomplete = () => resolve(request.result);
        transaction.onabort = () => reject(transaction.error);
      });
    } catch (error) {
      opened = undefined;
      throw error;
    }
  };
  return {
    load: (prefix) =>
      transact("readonly", (store) => store.getAll(IDBKeyRange.bound(prefix, `${prefix}\uffff`))),
    save: (key, value) =>
      transact("readwrite", (store) => store.put(value, key), typeof value !== "string"),
    remove: (key) => transact("readwrite", (store) => store.delete(key)),
  };
}

/**
 * Whether a value has the methods of a `Storage`.
 * @param {any} value
 */
export function isStorage(value) {
  return [value.load, value.save, value.remove].every((method) => typeof method === "function");
}
