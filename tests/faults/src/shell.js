import { execFile } from "node:child_process";
import { promisify } from "node:util";

/** Runs a program, and returns what it printed. @param {string} program @param {(string | number)[]} words */
export async function run(program, ...words) {
  return (await promisify(execFile)(program, words.map(String))).stdout;
}
