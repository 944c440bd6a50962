import { existsSync, mkdirSync, rmSync, statfsSync, writeFileSync } from "node:fs";
import { run } from "./shell.js";

/**
 * A real ext4 file system, in a file. While that file is immutable, every write to the disk fails,
 * so
 * unmounting then loses all that the kernel had not yet written, as a power cut does.
 */
export class Disk {
  #image;

  /** @param {string} folder */
  constructor(folder) {
    this.#image = `${folder}/disk.img`;
    this.path = `${folder}/disk`;
  }

  /** @param {number} mib */
  async create(mib) {
    mkdirSync(this.path);
    await run("mkfs.ext4", "-q", "-m", 0, this.#image, `${mib}M`);
    await this.#mount();
    const unsynced = `${this.path}/unsynced`;
    writeFileSync(unsynced, "lost");
    await this.cutPower();
    if (existsSync(unsynced)) throw new Error("a power cut loses nothing here; put TMPDIR on ext4");
  }

  async breakWrites() {
    await run("chattr", "+i", this.#image);
  }

  /** Loses all writes that were not synced. No process may be using the disk. */
  async cutPower() {
    await this.remove();
    await this.#mount();
  }

  /** Fills the disk. `fallocate` asks for more than is free, and keeps what it gets. */
  async fill() {
    const { bavail, bsize } = statfsSync(this.path);
    const filled = run("fallocate", "--length", (bavail + 256) * bsize, `${this.path}/filler`);
    await filled.catch((error) => /No space left/.test(error.stderr) || Promise.reject(error));
  }

  free() {
    rmSync(`${this.path}/filler`);
  }

  async remove() {
    await this.breakWrites();
    try {
      await run("umount", this.path);
    } finally {
      await run("chattr", "-i", this.#image);
    }
  }

  async #mount() {
    // With a short commit interval, the file system would hide a missing fsync.
    await run("mount", "-o", "loop,commit=600", this.#image, this.path);
  }
}
