import { execFile } from "node:child_process";
import { promisify } from "node:util";

/** Runs a program, and returns what it printed. @param {string} program @param {(string | number)[]} args */
export async function run(program, ...args) {
  return (await promisify(execFile)(program, args.map(String))).stdout;
}
