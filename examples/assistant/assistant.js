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
  const stream = await client.stream({ conversation, thread_seq });
  try {
    // The signal cancels the model's request when somebody stops the answer.
    const request = { model: OPENAI_MODEL, messages, stream: /** @type {const} */ (true) };
    const chunks = await openai.chat.completions.create(request, { signal: stream.signal });
    for await (const chunk of chunks) stream.append(chunk.choices[0]?.delta.content ?? "");
  } catch (error) {
    if (!stream.signal.aborted) console.error(`the model failed: ${error}`);
    stream.append("[Sorry, I could not answer. Please try again.]");
  }
  await stream.finish();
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
