// Writes the client's JSDoc types from the server's JSON Schema: `npm run generate`.

import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { BINARY, ROOT } from "./paths.js";

export const TYPES_FILE = resolve(ROOT, "clients/js/src/protocol.js");
const BODY_PARAMETER = "@template [Body=any]";

export function serverSchema() {
  return JSON.parse(execFileSync(BINARY, ["schema"], { encoding: "utf8" }));
}

/** @param {any} schema */
export function generate({ $defs, requests, description, oneOf }) {
  const rows = Object.entries(requests);
  /** @type {Record<string, any>} */
  const types = {
    Frame: { description, oneOf },
    ...$defs,
    ...Object.fromEntries(rows.map(([type, { request }]) => [fieldsName(type), request])),
  };
  const table = rows.map(([type, { answer }]) => {
    const fields = referenceTo(fieldsName(type), types);
    return ` *   "${type}": { fields: ${fields}, answer: ${typeOf(answer, types)} },`;
  });
  const all = ["/**", ` * ${BODY_PARAMETER}`, " * @typedef {{", ...table, " * }} Requests", " */"];
  return [
    "// The wire types. Generated from `tidings schema` by `npm run generate`: do not edit.",
    ...Object.keys(types).map((name) => typedef(name, types)),
    all.join("\n"),
    "export {};\n",
  ].join("\n\n");
}

/** @param {string} type */
function fieldsName(type) {
  return `${type.replace(/(?:^|\.)(.)/g, (_, letter) => letter.toUpperCase())}Fields`;
}

/**
 * Whether a type holds a message's body at any depth, and so takes the app's type for it.
 * @param {any} schema
 * @param {Record<string, any>} types
 * @returns {boolean}
 */
function hasBody(schema, types) {
  if (typeof schema !== "object" || schema === null) return false;
  const referenced = types[schema.$ref?.split("/").at(-1)];
  const parts = [referenced, ...Object.values(schema)];
  return Boolean(schema.properties?.body) || parts.some((part) => hasBody(part, types));
}

/**
 * @param {string} name
 * @param {Record<string, any>} types
 */
function referenceTo(name, types) {
  return hasBody(types[name], types) ? `${name}<Body>` : name;
}

/**
 * @param {string} name
 * @param {Record<string, any>} types
 */
function typedef(name, types) {
  const schema = types[name];
  /** @param {string | undefined} text */
  const oneLine = (text) => (text ?? "").replace(/\s+/g, " ");
  const properties = Object.entries(schema.properties ?? {}).map(([field, one]) => {
    const named = schema.required?.includes(field) ? field : `[${field}]`;
    const type = field === "body" ? "Body" : typeOf(one, types);
    return `@property {${type}} ${named} ${oneLine(one.description)}`.trim();
  });
  const type = properties.length > 0 ? "object" : typeOf(schema, types, "\n *   | ");
  const lines = [
    oneLine(schema.description),
    hasBody(schema, types) && BODY_PARAMETER,
    `@typedef {${type}} ${name}`,
    ...properties,
  ];
  return ["/**", ...lines.filter(Boolean).map((line) => ` * ${line}`), " */"].join("\n");
}

/**
 * A field that may be null is left out instead, in both directions.
 * @param {any} schema
 * @param {Record<string, any>} types
 * @returns {string}
 */
function typeOf(schema, types, or = " | ") {
  const tag = schema.properties?.type?.const;
  const name = schema.$ref?.split("/").at(-1);
  const reference = name && referenceTo(name, types);
  if (reference) return tag ? `({ type: "${tag}" } & ${reference})` : reference;
  const choices = schema.oneOf ?? schema.anyOf;
  if (choices) {
    const present = /** @type {any[]} */ (choices).filter(({ type }) => type !== "null");
    return present.map((one) => typeOf(one, types)).join(or);
  }
  const values = schema.enum ?? (schema.const && [schema.const]);
  if (values) return /** @type {string[]} */ (values).map((value) => `"${value}"`).join(" | ");
  const type = [schema.type].flat().find((one) => one !== "null");
  if (type === "array") return `${typeOf(schema.items, types)}[]`;
  const { additionalProperties: value } = schema;
  if (type === "object") return `Record<string, ${value ? typeOf(value, types) : "never"}>`;
  return type === "integer" ? "number" : (type ?? "any");
}

if (process.argv[1] === import.meta.filename) writeFileSync(TYPES_FILE, generate(serverSchema()));
