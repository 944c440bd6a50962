// An assistant that answers direct messages and mentions. README.md says how to run it.

import OpenAI from "openai";
import { Client } from "tidings-client";
import WebSocket from "ws";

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

/** @param {import("tidings-client").Message} question */
async function answer(question) {
  const { conversation, thread_seq } = question;
  const messages = await contextOf(question);
  const cancel = new AbortController();
  const open = async (text = "") => {
    const opened = await client.stream({ conversation, thread_seq });
    // A stop cancels the model's request, but a full message must not.
    opened.signal.onabort = () => isFull(opened) || cancel.abort();
    opened.append(text);
    return opened;
  };
  let stream = await open();
  for await (const text of ask(messages, cancel.signal)) {
    if (isFull(stream)) stream = await open(stream.unsent);
    stream.append(text);
  }
  for (;;) {
    try {
      return await stream.finish();
    } catch (error) {
      if (!isFull(stream)) throw error;
      stream = await open(stream.unsent);
    }
  }
}

/** @param {import("tidings-client").MessageStream} stream It finishes itself when it is full. */
function isFull(stream) {
  return stream.signal.reason?.code === "too_large";
}

/**
 * Yields the model's text, and an apology if it fails or says nothing.
 * @param {OpenAI.ChatCompletionMessageParam[]} messages
 * @param {AbortSignal} signal
 */
async function* ask(messages, signal) {
  try {
    const request = { model: OPENAI_MODEL, messages, stream: /** @type {const} */ (true) };
    let isBlank = true;
    for await (const chunk of await openai.chat.completions.create(request, { signal })) {
      const text = chunk.choices[0]?.delta.content ?? "";
      isBlank &&= text.trim() === "";
      yield text;
    }
    if (isBlank) throw new Error("its answer is empty");
  } catch (error) {
    if (!signal.aborted) console.error(`the model failed: ${error}`);
    yield "[Sorry, I could not answer. Please try again.]";
  }
}

/**
 * @param {import("tidings-client").Message} question
 * @returns {Promise<OpenAI.ChatCompletionMessageParam[]>}
 */
async function contextOf({ conversation, seq, thread_seq }) {
  const scope = thread_seq ? { thread_seq } : { top_level: true };
  const page = await client.message.list({
    conversation,
    ...scope,
    before_seq: seq + 1,
    limit: 20,
  });
  const history = [page.root ?? [], page.messages].flat().filter(({ body }) => body?.text);
  /** @type {OpenAI.ChatCompletionMessageParam[]} */
  const turns = history.map(({ from = "system", body }) =>
    from === client.user
      ? { role: "assistant", content: body.text }
      : { role: "user", content: `${from}: ${body.text}` },
  );
  return [{ role: "system", content: PROMPT }, ...turns];
}
