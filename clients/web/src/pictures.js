// Pictures. Each has its shape before any pixel has come, so that nothing moves.

import { h } from "./dom.js";
import { fileName } from "./file-format.js";

/** @import { Attachment, Message } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */
/** @import { Child, Props } from "./dom.js" */

/** @typedef {{ width?: number, height?: number }} Shape */

const [MIN_PX, MAX_PX] = [120, 320];
/** A picture that is taller or wider than this is cropped. */
const [MIN_RATIO, MAX_RATIO] = [0.6, 2.6];

/** The shapes of this device's own pictures, once they have been shown. @type {WeakMap<Blob, Shape>} */
export const localShapes = new WeakMap();

/**
 * One picture keeps its shape, and several are squares.
 * @param {Shape[]} shapes
 * @param {Child} tiles
 */
export function pictureGrid(shapes, tiles) {
  const [first] = shapes;
  if (!first) return undefined;
  if (shapes.length > 1)
    return h("div.pictures.several", { class: [2, 4].includes(shapes.length) && "pairs" }, tiles);
  const { width = 400, height = 300 } = first;
  const ratio = Math.min(Math.max(width / height, MIN_RATIO), MAX_RATIO);
  // The content security policy allows no `style` attribute.
  /** @param {HTMLElement} grid */
  const mounted = ({ style }) => {
    style.width = `${Math.round(Math.max(MIN_PX, Math.min(width, MAX_PX, MAX_PX * ratio)))}px`;
    style.aspectRatio = `${ratio}`;
  };
  return h("div.pictures", { key: `${width} ${height}`, mounted }, tiles);
}

/**
 * @param {App} app
 * @param {Pick<Message, "conversation" | "seq">} message
 * @param {Attachment} file
 * @param {Props} props
 */
export function pictureTile(app, message, file, props) {
  /** @param {HTMLImageElement} image */
  const mounted = (image) =>
    app.fileLoads.whenInView(image, () => loadPicture(app, image, message, file, "thumbnail_url"));
  return h(
    "button.picture",
    { key: file.attachment, "aria-label": `Open the picture ${fileName(file)}`, ...props },
    placeholder(file),
    h("img.thumbnail", { alt: "", draggable: "false", mounted }),
  );
}

/** @param {Attachment | undefined} file */
export function placeholder(file) {
  const src = file?.placeholder;
  return (
    src?.startsWith("data:image/") && h("img.placeholder", { alt: "", draggable: "false", src })
  );
}

/**
 * Rejects if the picture does not load. The next try then gets a new URL.
 * @param {App} app
 * @param {HTMLImageElement} image
 * @param {Pick<Message, "conversation" | "seq">} message
 * @param {Attachment} file
 * @param {"url" | "thumbnail_url"} which
 */
export async function loadPicture(app, image, message, file, which) {
  const urls = await app.client.fileUrls(message, file, { fresh: image.hasAttribute("src") });
  await new Promise((resolve, reject) => {
    image.addEventListener("load", resolve, { once: true });
    image.addEventListener("error", reject, { once: true });
    image.src = urls[which] ?? urls.url;
  });
  image.toggleAttribute("data-loaded", true);
}

/**
 * A picture that is still on this device.
 * @param {Blob} data
 */
export function localPicture(data) {
  /** @param {HTMLImageElement} image */
  const mounted = (image) => {
    const url = URL.createObjectURL(data);
    image.addEventListener("error", () => URL.revokeObjectURL(url));
    image.addEventListener("load", () => {
      URL.revokeObjectURL(url);
      localShapes.set(data, { width: image.naturalWidth, height: image.naturalHeight });
      image.toggleAttribute("data-loaded", true);
    });
    image.src = url;
  };
  return h("img.thumbnail", { alt: "", draggable: "false", mounted });
}
