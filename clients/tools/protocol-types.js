// Writes the client's JSDoc types from the server's JSON Schema: `npm run generate`.

import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { BINARY, ROOT } from "./paths.js";

export const TYPES_FILE = resolve(ROOT, "clients/js/src/protocol.js");

export function serverSchema() {
  return JSON.parse(execFileSync(BINARY, ["schema"], { encoding: "utf8" }));
}

/** @param {any} schema */
export function generate({ $defs, requests, description, oneOf }) {
  const rows = Object.entries(requests);
  const table = rows.map(
    ([type, { answer }]) =>
      ` *   "${type}": { fields: ${nameOf(type)}Fields, answer: ${typeOf(answer)} },`,
  );
  return [
    "// The wire types. Generated from `tidings schema` by `npm run generate`: do not edit.",
    typedef("Frame", { description, oneOf }),
    ...Object.entries($defs).map(([name, schema]) => typedef(name, schema)),
    ...rows.map(([type, { request }]) => typedef(`${nameOf(type)}Fields`, request)),
    ["/**", " * @typedef {{", ...table, " * }} Requests", " */"].join("\n"),
    "export {};\n",
  ].join("\n\n");
}

/** @param {string} type */
function nameOf(type) {
  return type.replace(/(?:^|\.)(.)/g, (_, letter) => letter.toUpperCase());
}

/**
 * @param {string} name
 * @param {any} schema
 */
function typedef(name, schema) {
  /** @param {string | undefined} text */
  const oneLine = (text) => (text ?? "").replace(/\s+/g, " ");
  const properties = Object.entries(schema.properties ?? {}).map(([field, one]) => {
    const named = schema.required?.includes(field) ? field : `[${field}]`;
    return `@property {${typeOf(one)}} ${named} ${oneLine(one.description)}`.trim();
  });
  const type = properties.length > 0 ? "object" : typeOf(schema, "\n *   | ");
  const lines = [oneLine(schema.description), `@typedef {${type}} ${name}`, ...properties];
  return ["/**", ...lines.filter(Boolean).map((line) => ` * ${line}`), " */"].join("\n");
}

/**
 * A field that may be null is left out instead, in both directions.
 * @param {any} schema
 * @returns {string}
 */
function typeOf(schema, or = " | ") {
  const tag = schema.properties?.type?.const;
  const reference = schema.$ref?.split("/").at(-1);
  if (reference) return tag ? `({ type: "${tag}" } & ${reference})` : reference;
  const choices = schema.oneOf ?? schema.anyOf;
  if (choices) {
    const types = /** @type {any[]} */ (choices).filter(({ type }) => type !== "null");
    return types.map((one) => typeOf(one)).join(or);
  }
  const values = schema.enum ?? (schema.const && [schema.const]);
  if (values) return /** @type {string[]} */ (values).map((value) => `"${value}"`).join(" | ");
  const type = [schema.type].flat().find((one) => one !== "null");
  if (type === "array") return `${typeOf(schema.items)}[]`;
  if (type === "object")
    return `Record<string, ${schema.additionalProperties ? typeOf(schema.additionalProperties) : "never"}>`;
  return type === "integer" ? "number" : (type ?? "any");
}

if (process.argv[1] === import.meta.filename) writeFileSync(TYPES_FILE, generate(serverSchema()));
