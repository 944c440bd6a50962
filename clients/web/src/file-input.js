// The ways in which a user hands files to the page: a picker, pasting and dropping.

import { h } from "./dom.js";

/** @import { Props } from "./dom.js" */

/** @typedef {(files: File[]) => void} Chosen */

/**
 * Put it right after a button whose `onclick` is `openPicker`.
 * @param {Props} props
 * @param {Chosen} chosen
 */
export function filePicker(props, chosen) {
  /** @param {{ target: HTMLInputElement }} event */
  const onchange = ({ target }) => {
    const files = [...(target.files ?? [])];
    // The same file can then be chosen again.
    target.value = "";
    if (files.length > 0) chosen(files);
  };
  return h("input", { type: "file", hidden: true, ...props, onchange });
}

/** @param {{ currentTarget: Element }} event */
export function openPicker({ currentTarget }) {
  /** @type {HTMLElement} */ (currentTarget.nextElementSibling).click();
}

/**
 * Office programs put a picture of the copied text beside it, and the text is what is meant.
 * @param {ClipboardEvent} event
 */
export function pastedFiles({ clipboardData }) {
  const isText = ["text/plain", "text/html"].every((type) => clipboardData?.types.includes(type));
  return isText ? [] : [...(clipboardData?.files ?? [])];
}

/** @param {DragEvent} event */
const hasFiles = ({ dataTransfer }) => dataTransfer?.types.includes("Files");

/**
 * Returns the props of an element that files can be dropped on.
 * @param {() => boolean} isOpen
 * @param {Chosen} chosen
 * @param {() => void} folderDropped
 * @returns {Props}
 */
export function dropZone(isOpen, chosen, folderDropped) {
  return {
    ondragover(event) {
      if (!hasFiles(event) || !isOpen()) return;
      event.preventDefault();
      event.currentTarget.toggleAttribute("data-dropping", true);
    },
    ondragleave({ currentTarget, relatedTarget }) {
      if (!currentTarget.contains(relatedTarget)) currentTarget.removeAttribute("data-dropping");
    },
    ondrop(event) {
      event.currentTarget.removeAttribute("data-dropping");
      if (!hasFiles(event) || !isOpen()) return;
      event.preventDefault();
      /** @type {DataTransferItem[]} */
      const items = [...event.dataTransfer.items];
      // A folder looks like a file, but cannot be read.
      const files = items.filter((item) => !item.webkitGetAsEntry()?.isDirectory);
      if (files.length < items.length) folderDropped();
      chosen(files.flatMap((item) => item.getAsFile() ?? []));
    },
  };
}

/** A file that misses its zone would otherwise replace the page. */
export function refuseStrayDrops() {
  addEventListener("dragover", (event) => {
    if (event.defaultPrevented || !hasFiles(event) || !event.dataTransfer) return;
    event.preventDefault();
    event.dataTransfer.dropEffect = "none";
  });
}
