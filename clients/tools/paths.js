import { resolve } from "node:path";

export const ROOT = resolve(import.meta.dirname, "../..");
export const BINARY = resolve(ROOT, process.env.CARGO_TARGET_DIR ?? "target", "debug/tidings");
