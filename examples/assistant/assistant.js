// An assistant that answers direct messages and mentions. README.md says how to run it.

import OpenAI from "openai";
import { Client } from "tidings-client";
import WebSocket from "ws";

/** @import { Message } from "tidings-client" */

const { TIDINGS_URL = "ws://127.0.0.1:7400/v1/ws", TIDINGS_TOKEN } = process.env;
const { OPENAI_BASE_URL, OPENAI_MODEL = "", OPENAI_API_KEY = "none" } = process.env;
if (!TIDINGS_TOKEN || !OPENAI_BASE_URL || !OPENAI_MODEL)
  throw new Error("set TIDINGS_TOKEN, OPENAI_BASE_URL and OPENAI_MODEL");

const PROMPT = "You are a helpful assistant in a chat. Answer briefly, in plain text.";
const openai = new OpenAI({ baseURL: OPENAI_BASE_URL, apiKey: OPENAI_API_KEY });
const client = new Client({ url: TIDINGS_URL, token: TIDINGS_TOKEN, start: "now", WebSocket });

client.on("event", (event) => {
  if (event.type !== "message" || !event.from || event.from === client.user) return;
  const isMentioned = Array.isArray(event.mentions) && event.mentions.includes(client.user ?? "");
  // A streamed message is another assistant's, and two of them would talk for ever.
  if (event.streaming || event.deleted || !(event.to || isMentioned)) return;
  // This is not awaited, so that other questions are answered meanwhile.
  answer(event).catch((error) => console.error(`could not answer: ${error.message}`));
});
console.log(`answering as ${(await client.connect()).user}`);

/** @param {Message} question */
async function answer({ conversation, seq, thread_seq }) {
  const scope = { conversation, ...(thread_seq ? { thread_seq } : { top_level: true }) };
  const page = await client.message.list({ ...scope, before_seq: seq + 1, limit: 20 });
  const history = [page.root ?? [], page.messages].flat().filter(({ body }) => body?.text);
  const stop = new AbortController();
  let [stream, bytes] = [await client.stream({ conversation, thread_seq }), 0];
  stream.signal.onabort = () => stop.abort();
  for await (const character of ask(history, stop.signal)) {
    // A body holds 32 KiB, so a longer answer goes on in a new message.
    if (bytes > 32_000) {
      if ((await stream.finish()).stopped) return;
      [stream, bytes] = [await client.stream({ conversation, thread_seq }), 0];
      stream.signal.onabort = () => stop.abort();
    }
    bytes += Buffer.byteLength(JSON.stringify(character)) - 2;
    stream.append(character);
  }
  await stream.finish();
}

/** @param {Message[]} history @param {AbortSignal} signal */
async function* ask(history, signal) {
  /** @type {OpenAI.ChatCompletionMessageParam[]} */
  const messages = [{ role: "system", content: PROMPT }];
  for (const { from = "system", body } of history) {
    if (from === client.user) messages.push({ role: "assistant", content: body.text });
    else messages.push({ role: "user", content: `${from}: ${body.text}` });
  }
  try {
    let all = "";
    const request = { model: OPENAI_MODEL, messages, stream: /** @type {const} */ (true) };
    for await (const chunk of await openai.chat.completions.create(request, { signal })) {
      const text = chunk.choices[0]?.delta.content ?? "";
      all += text;
      yield* text;
    }
    if (!all.trim()) throw new Error("its answer is empty");
  } catch (error) {
    if (!signal.aborted) console.error(`the model failed: ${error}`);
    yield* "[Sorry, I could not answer. Please try again.]";
  }
}
