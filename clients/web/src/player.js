// Video and audio. A URL expires sooner than a user may come back to a paused player.

import { h } from "./dom.js";
import { fileName } from "./file-format.js";

/** @import { Attachment, Message } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

/** A file that fails this often at one place, with new URLs, cannot be played here. */
const MAX_FAILURES = 3;
const probe = document.createElement("video");

/**
 * The player has a fixed size, because the server does not measure video.
 * @param {App} app
 * @param {Pick<Message, "conversation" | "seq">} message
 * @param {Attachment} file
 * @param {number} tabindex
 */
export function player(app, message, file, tabindex) {
  const kind = /^(video|audio)\//.exec(file.content_type)?.[1];
  // Browsers that play a phone's QuickTime files do not all say so.
  const type = file.content_type.replace("video/quicktime", "video/mp4");
  if (!kind || !probe.canPlayType(type)) return undefined;
  return h(
    `div.player.${kind}`,
    {},
    h(kind, {
      controls: true,
      playsinline: true,
      preload: "metadata",
      tabindex,
      "aria-label": fileName(file),
      // The player's keys must not move among the messages.
      onkeydown: (event) => event.stopPropagation(),
      mounted: (media) => keepPlayable(app, media, message, file),
    }),
    h("p.note", {}, "This browser cannot play it. You can download it."),
  );
}

/**
 * @param {App} app
 * @param {HTMLMediaElement} media
 * @param {Pick<Message, "conversation" | "seq">} message
 * @param {Attachment} file
 */
function keepPlayable(app, media, message, file) {
  let [failures, failedAt, isWanted] = [0, 0, false];
  /** A new source starts at 0. @type {number | undefined} */
  let resumeAt;
  const load = async () => {
    const { url } = await app.client.fileUrls(message, file, { fresh: media.error !== null });
    if (url === media.getAttribute("src") && !media.error) return;
    resumeAt ??= media.currentTime;
    const { playbackRate } = media;
    Object.assign(media, { src: url, playbackRate });
    if (isWanted) media.play().catch(() => {});
  };
  /** @type {Record<string, () => unknown>} */
  const handlers = {
    loadedmetadata() {
      if (resumeAt) media.currentTime = resumeAt;
      resumeAt = undefined;
    },
    play() {
      isWanted = true;
      load().catch(() => {});
    },
    pause() {
      if (!media.error) isWanted = false;
    },
    seeking: () => load().catch(() => {}),
    error() {
      const at = resumeAt ?? media.currentTime;
      failures = !app.isOnline ? 0 : Math.abs(at - failedAt) < 1 ? failures + 1 : 1;
      failedAt = at;
      if (failures < MAX_FAILURES) app.fileLoads.whenInView(media, load);
      else media.toggleAttribute("data-failed", true);
    },
  };
  for (const [type, handler] of Object.entries(handlers)) media.addEventListener(type, handler);
  app.fileLoads.whenInView(media, load);
}
