import { TidingsError } from "./errors.js";
import { checkFiles, fieldOfFile, isUploaded } from "./file-rules.js";
import { FileStorage } from "./file-storage.js";
import { targetKey } from "./order.js";
import { holdLock } from "./other-tabs.js";
import { MAX_RESTARTS } from "./uploader.js";

/** @import { OutgoingFile, QueuedFile } from "./file-types.js" */
/** @import { Link } from "./link.js" */
/** @import { ResolvedOptions } from "./options.js" */
/** @import { OutboxStorage } from "./outbox-storage.js" */
/** @import { Limits } from "./protocol.js" */
/** @import { Outgoing, QueuedSend } from "./send-types.js" */
/** @import { Uploader } from "./uploader.js" */

/**
 * @typedef {object} Callbacks
 * @property {() => Limits | undefined} limits
 * @property {(send: QueuedSend, held?: Outgoing["held"]) => void} progressed
 * @property {(send: QueuedSend, error?: TidingsError) => void} ended
 * @property {() => void} tookOver Another tab may have ended the send meanwhile.
 * @property {(error: TidingsError) => void} onError
 */

/**
 * @typedef {object} Job
 * @property {QueuedFile[]} files
 * @property {AbortController} stop
 * @property {boolean} isOurs No other tab is uploading them.
 * @property {number} restarts
 * @property {Promise<void>} [running]
 */

/** Uploads the files of the outbox's sends: in each conversation one at a time, in their order. */
export class OutboxFiles {
  #isShared;
  #uploader;
  #sends;
  #callbacks;
  /** @type {Map<QueuedSend, Job>} */
  #jobs = new Map();

  /**
   * @param {ResolvedOptions} options
   * @param {Uploader} uploader
   * @param {OutboxStorage} sends
   * @param {Callbacks} callbacks
   */
  constructor(options, uploader, sends, callbacks) {
    this.#isShared = options.storage !== undefined;
    this.#uploader = uploader;
    this.#sends = sends;
    this.#callbacks = callbacks;
    this.storage = new FileStorage(options, callbacks.onError);
  }

  /** The sends that still have something to upload. */
  get unfinished() {
    return [...this.#jobs.keys()].filter((send) => !isUploaded(send));
  }

  /**
   * @param {QueuedSend} send
   * @param {boolean} isNew Otherwise it is from the storage, and its tab may still be open.
   */
  async add(send, isNew) {
    const { files } = send;
    if (!files) return;
    /** @type {Job} */
    const job = { files, stop: new AbortController(), isOurs: false, restarts: 0 };
    const { signal } = job.stop;
    this.#jobs.set(send, job);
    const locked =
      this.#isShared && holdLock(this.#sends.prefix + send.id, signal, () => this.#sends.idle);
    if (isNew) for (const file of files) this.storage.save(file);
    else await locked;
    const lacking = files.filter(({ data, forward }) => !data && !forward);
    job.isOurs = isNew && lacking.length === 0;
    if (job.isOurs || signal.aborted) return;
    const [latest] = isNew ? [] : await this.#sends.load(send.id);
    if (latest?.version === 3 && !isUploaded(send))
      for (const [index, file] of files.entries()) Object.assign(file, latest.files?.[index]);
    await Promise.all(lacking.map((file) => this.storage.restore(file)));
    if (signal.aborted) return;
    job.isOurs = true;
    this.#callbacks.progressed(send);
    this.#callbacks.tookOver();
  }

  /**
   * Starts the uploads whose turn it is.
   * @param {(send: QueuedSend) => boolean} mustWait
   */
  advance(mustWait) {
    const busy = new Set();
    for (const send of this.unfinished) {
      const job = this.#jobs.get(send);
      if (job?.isOurs && !job.running && !busy.has(targetKey(send)) && !mustWait(send))
        job.running = this.#run(send, job);
      busy.add(targetKey(send));
    }
  }

  /**
   * Call it when the server lacks one of a send's uploads. Each is then looked at again.
   * @param {QueuedSend} send
   * @returns {boolean} False if the send has to fail.
   */
  restart(send) {
    const job = this.#jobs.get(send);
    if (!job || ++job.restarts > MAX_RESTARTS) return false;
    for (const file of job.files)
      file.upload = file.upload?.url ? { ...file.upload, isWhole: false } : undefined;
    return true;
  }

  /**
   * @param {QueuedSend} send It has left the queue.
   * @param {boolean} wasSent
   */
  async settled(send, wasSent) {
    const job = this.#jobs.get(send);
    if (!job) return;
    this.#jobs.delete(send);
    job.stop.abort();
    // An upload that is just being created has to go too.
    await job.running;
    if (!wasSent) for (const file of job.files) this.#uploader.remove(file);
  }

  /**
   * Removes stored bytes, unless a retry in the queue needs them.
   * @param {readonly OutgoingFile[]} [files]
   */
  discard(files = []) {
    const needed = new Set(
      [...this.#jobs.values()].flatMap((job) => job.files.map(({ id }) => id)),
    );
    for (const file of files) if (!needed.has(file.id)) this.storage.remove(file);
  }

  /** The uploads stay on the server, for the next run. */
  end() {
    for (const { stop } of this.#jobs.values()) stop.abort();
    return this.storage.idle;
  }

  /**
   * @param {QueuedSend} send
   * @param {Job} job
   */
  async #run(send, job) {
    const { signal } = job.stop;
    const error = await this.#uploadAll(send, job).catch((thrown) => thrown);
    job.running = undefined;
    if (!signal.aborted) this.#callbacks.ended(send, error);
  }

  /**
   * @param {QueuedSend} send
   * @param {Job} job
   */
  async #uploadAll(send, { files, stop: { signal } }) {
    checkFiles(files, this.#callbacks.limits(), send.fields.attachments?.length);
    /** @param {Outgoing["held"]} [held] */
    const show = (held) => void (signal.aborted || this.#callbacks.progressed(send, held));
    for (const [index, file] of files.entries()) {
      const uploading = this.#uploader.upload(file, {
        signal,
        create: (link) => create(link, send, file),
        // A save after the end would bring the send back.
        changed: () => void (signal.aborted || this.#sends.save(send)),
        progressed: show,
        limited: (reason) => show({ reason, until: Date.now() + (reason.retry_after_ms ?? 0) }),
      });
      await uploading.catch((cause) => {
        throw new TidingsError(cause.code, cause.message, { field: fieldOfFile(index), cause });
      });
    }
  }
}

/**
 * It goes straight to the link, because an ordinary request could wait behind this very send.
 * @param {Link} link
 * @param {QueuedSend} send
 * @param {QueuedFile} file
 * @returns {Promise<any>}
 */
function create(link, { fields, bond }, { name, size, content_type, forward, from }) {
  const { conversation, to } = bond ? { conversation: bond.conversation, to: undefined } : fields;
  const [type, request] = forward
    ? [
        "attachment.forward",
        { ...from, attachment: forward.attachment, into: conversation, into_user: to },
      ]
    : ["attachment.create", { conversation, to, name, size, content_type }];
  return new Promise((resolve, reject) => {
    link.request(type, request, (error, answer) => (error ? reject(error) : resolve(answer)));
  });
}
