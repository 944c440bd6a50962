// Formats files as text, and tells which can be shown.

/** @import { Attachment } from "../../js/src/index.js" */

/** @typedef {Omit<Attachment, "attachment">} FileFacts */

const UNITS = ["byte", "kilobyte", "megabyte", "gigabyte"];
const NOUNS = { image: "Photo", video: "Video", audio: "Audio" };
/** The pictures that the server measures, and that every browser shows. */
export const PICTURE_TYPE = /^image\/(jpeg|png|gif|webp)$/;

/** @param {Pick<FileFacts, "name">} file */
export function fileName({ name }) {
  return withoutControls(name.trim()) || "Unnamed file";
}

/**
 * Controls are shown as a mark, because one that turns the text round can disguise a file's ending.
 * @param {string} text A file's name, or a part of it.
 */
export function withoutControls(text) {
  return text.replace(/\s+/g, " ").replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, "\ufffd");
}

/**
 * A name for use inside a sentence.
 * @param {Pick<FileFacts, "name">} file
 */
export function quotedName(file) {
  const letters = [...fileName(file)];
  const name =
    letters.length > 60 ? [...letters.slice(0, 45), "…", ...letters.slice(-12)] : letters;
  return `“\u2068${name.join("")}\u2069”`;
}

/** @param {number} bytes */
export function sizeText(bytes) {
  const step = Math.min(UNITS.length - 1, Math.floor(Math.log10(Math.max(bytes, 1)) / 3));
  const unitDisplay = step === 0 ? "long" : "short";
  /** @type {Intl.NumberFormatOptions} */
  const options = { style: "unit", unit: UNITS[step], unitDisplay, maximumFractionDigits: 1 };
  return (bytes / 1000 ** step).toLocaleString(undefined, options);
}

/**
 * What stands for the files of a message with no caption.
 * @param {readonly FileFacts[]} files
 */
export function filesText(files) {
  const nouns = files.map(
    ({ content_type }) =>
      Object.entries(NOUNS).find(([type]) => content_type.startsWith(`${type}/`))?.[1],
  );
  const [first] = files;
  if (first && files.length === 1) return nouns[0] ?? `File: ${fileName(first)}`;
  return `${files.length} ${nouns.every((noun) => noun === NOUNS.image) ? "photos" : "files"}`;
}

/**
 * Only a picture that the server could decode has a size and a thumbnail.
 * @param {FileFacts} file
 */
export function isPicture({ width }) {
  return width !== undefined;
}
