// An upload outside the outbox, for an app that sends the attachment itself, and for an avatar.

import { callbackFailed } from "./errors.js";
import { checkFiles, describeFile } from "./file-rules.js";
import { cancelled } from "./uploader.js";

/** @import { NewFile, UploadOptions } from "./file-types.js" */
/** @import { Session } from "./session.js" */

/**
 * @param {Session} session
 * @param {{ conversation?: string, to?: string, avatar?: boolean }} place
 * @param {NewFile} given
 * @param {UploadOptions} options
 * @returns {Promise<string>} The attachment's id.
 */
export async function uploadOne(session, place, given, { signal, onProgress }) {
  const file = describeFile(given);
  const { name, size, content_type } = file;
  checkFiles([file], session.welcome?.limits);
  try {
    await session.uploader.upload(file, {
      signal,
      create: () => session.request("attachment.create", { ...place, name, size, content_type }),
      progressed: () => {
        try {
          onProgress?.(file.uploaded, size);
        } catch (cause) {
          session.listeners.emit("error", callbackFailed("`onProgress`", cause));
        }
      },
      limited: (error) => {
        if ((error.retry_after_ms ?? 0) >= session.options.timeoutMs) throw error;
      },
    });
    if (signal?.aborted || !file.upload) throw cancelled();
    return file.upload.attachment;
  } catch (error) {
    session.uploader.remove(file);
    throw error;
  }
}
