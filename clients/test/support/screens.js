// A staged company's chats, and a tour of every screen of the web chat.

import { picture, sendFiles, wav } from "./files.js";
import { untilFound } from "./search.js";
import { numbered } from "./wait.js";

export const PHONE = { viewport: { width: 360, height: 780 }, isMobile: true, hasTouch: true };

/** Gives `me` one of everything. The other names are the same for everybody. */
export async function stage(server, me) {
  const api = (type, actor, ...fields) => server.api(type, Object.assign({ actor }, ...fields));
  const say = (actor, chat, text, more) =>
    api("message.send", actor, chat, { body: { text } }, more);
  const react = (actor, chat, seq, reaction) =>
    api("message.react", actor, chat, { seq, reaction });
  const create = (kind, actor, title, members) => api(`${kind}.create`, actor, { title, members });

  await api("profile.set", "erin", { name: "Erin Okafor", status: "In the Lagos office" });
  await api("profile.set", "dave", { name: "Dave Lindqvist" });
  await api("profile.set", "grace", { name: "Grace Müller" });
  const room = (actor, title, rules) =>
    api("group.create", actor, { title, members: ["grace"], listed: true, history: "all" }, rules);
  const chess = await room("dave", "Chess", { join: "open", category: "Games" });
  await say("dave", chess, "Blitz at five, anybody?");
  const books = await room("erin", "Book club", { join: "request", category: "Reading" });
  const { code } = await api("invite.create", "erin", books);
  const design = await room(me, "Design critique", { join: "request", listed: false });
  await api("invite.create", me, design, { max_uses: 10 });
  for (const user of ["erin", "frank"]) await api("conversation.join", user, design);

  const frozen = await create("group", me, "Order 1042", ["erin"]);
  await say("erin", frozen, "The refund is on its way.");
  await api("conversation.freeze", undefined, frozen);
  await say(undefined, { to: me }, "Your password was changed.");
  const busy = await create("group", "dave", "Incident review", [me, "erin"]);
  for (const number of numbered(40))
    await say(
      number % 3 ? "dave" : "erin",
      busy,
      `Step ${+number + 1} of the timeline is checked.`,
    );
  const news = await create("channel", "erin", "Announcements");
  const lunch = await create("channel", "dave", "Lunch club");
  await say("dave", lunch, "Noodles on Thursday?");
  await api("channel.follow", me, news);
  await say("erin", news, "The office is closed on Friday. Have a good long weekend!");
  await say("erin", news, "Version 2.4 is out: https://example.com/releases/2.4");
  await react(me, news, 2, "🎉");
  await say(me, { to: "dave" }, "Thanks, that fixed it.");
  await say("carol", { to: me }, "Do you have a minute?");
  await say("carol", { to: me }, "It's about the new icons");
  await say(me, { to: "bob" }, "Lunch at noon?");
  await say("bob", { to: me }, "Sounds good, see you there");
  await api("receipt.mark", me, { to: "bob", read_seq: 2 });
  for (const user of ["bob", "carol"]) await api("contact.add", me, { user });
  await api("block.add", me, { user: "mallory" });
  const photos = [picture("dusk.png", 600, 400), picture("dawn.png", 400, 600, 40)];
  await sendFiles(server, "heidi", { to: me }, [...photos, wav(1), new File(["…"], "Plan.pdf")], {
    body: { text: "From the trip" },
  });
  await api("receipt.mark", me, { to: "heidi", read_seq: 1 });
  const support = await stageSupport(api, me);
  const group = await create("group", me, "Launch crew", ["bob", "carol"]);
  await say("bob", group, "Morning! The release candidate is on https://staging.example.com");
  await say("bob", group, "Could someone try it on a bad connection?");
  await say(me, group, "I'm on a train, so that's me.");
  await say(me, group, "Wrote five messages in a tunnel. All of them arrived, once and in order.");
  await react("bob", group, 4, "🎉");
  await react("carol", group, 4, "🎉");
  await react("carol", group, 4, "👍");
  await say("carol", group, "Then let's ship it this afternoon.", { reply_to_seq: 4 });
  for (const reader of ["bob", me]) await api("receipt.mark", reader, group, { read_seq: 5 });
  return { group, busy, frozen, lunch, chess, books, design, code, support };
}

/** A group with a thread, mentions, a pin, a report, a ban and an answer that is being streamed. */
async function stageSupport(api, me) {
  const members = ["erin", "dave", "mallet", "assistant"];
  const chat = await api("group.create", me, { title: "Support", members });
  const say = (actor, text, more) => api("message.send", actor, chat, { body: { text } }, more);
  await say(me, "Exports time out for large accounts. Ideas?");
  await say("erin", "It looks like the missing index.", { thread_seq: 1 });
  await say("dave", `Agreed. @${me}, may I add it?`, { thread_seq: 1, mentions: [me] });
  await say("mallet", "Cheap watches at example.com");
  await say("erin", "@assistant sum up the ticket for @dave", { mentions: ["assistant", "dave"] });
  await say("assistant", "Exports of over a million rows", { streaming: true });
  await api("message.pin", me, chat, { seq: 1 });
  await api("message.report", "erin", chat, { seq: 4, reason: "Spam" });
  await api("member.ban", me, chat, { users: ["trudy"] });
  return chat;
}

/** Shows each screen in a tab of the staged user, and calls `look` with its name. */
export async function tour(server, tab, me, chats, look) {
  const { page } = tab;
  const at = async (name, text) => {
    await page.getByText(text).filter({ visible: true }).first().waitFor();
    await look(name);
  };
  const visit = (hash) => page.evaluate((hash) => location.assign(`#${hash}`), hash);
  const open = (chat) => visit(`in=${chat.conversation}`);
  const dismiss = () => page.keyboard.press("Escape");

  await at("home", "Launch crew");
  await tab.button("Settings").click();
  await at("settings", "Who sees");
  await dismiss();
  await tab.button("Your profile").click();
  await at("profile", "Address of a picture");
  await dismiss();
  await tab.button("New chat").first().click();
  await at("new-chat", "Grace Müller");
  await tab.button("Group").click();
  await page.getByRole("dialog").getByRole("button", { name: "bob" }).click();
  await page.getByLabel("Members").fill("dave erin");
  await page.keyboard.press("Enter");
  await at("new-group", "one person at a time");
  await tab.button("Channel").click();
  await at("new-channel", "Create channel");
  for (const [hash, text] of [
    ["feed", "long weekend"],
    ["channels", "Lunch club"],
    ["directory", "active this week"],
    ["people", "People you may know"],
    ["threads", "2 replies"],
    ["mentions", "may I add it"],
  ]) {
    await visit(hash);
    await at(hash, text);
  }
  await visit("search");
  await at("search", "phrase in quotes");
  await untilFound(server, me, "plan.pdf", 1);
  await untilFound(server, me, "on", 4, chats.group);
  await page.getByRole("searchbox", { name: "Search all messages" }).fill("plan.pdf");
  await tab.button("Filters").click();
  await at("search-filters", "1 message found");
  await visit(`in=${chats.group.conversation}&search`);
  await page.getByRole("searchbox", { name: "Search in" }).fill("on");
  await at("search-results", "4 messages found");
  await page.locator(".hits a").first().click();
  await at("search-hit", "Back to the results");
  for (const [name, hash, text] of [
    ["empty-chat", "to=frank", "Say hello"],
    ["blocked", "to=mallory", "You have blocked"],
    ["notices", `to=${me}`, "From the app"],
    ["missing", "in=nonsense", "not available"],
    ["frozen", `in=${chats.frozen.conversation}`, "is frozen"],
    ["unfollowed", `in=${chats.lunch.conversation}`, "Noodles"],
    ["open-room", `in=${chats.chess.conversation}`, "Blitz"],
    ["closed-room", `in=${chats.books.conversation}`, "Ask to join"],
    ["invitation", `/invite/${chats.code}`, "You are invited"],
    ["unread", `in=${chats.busy.conversation}`, "40 new messages"],
  ]) {
    await visit(hash);
    await at(name, text);
  }
  await tab.button("Go to the latest message").click();
  await at("skipped", "Mark as read");
  await visit("to=bob");
  await tab.message("Sounds good").waitFor();
  await tab.button("Details").click();
  await at("direct-details", "Remove contact");

  await visit("to=heidi");
  await tab.message("From the trip").waitFor();
  await page
    .locator("[type=file]")
    .setInputFiles({ name: "Notes.txt", mimeType: "text/plain", buffer: Buffer.from("…") });
  await at("files", "Notes.txt");
  await tab.button("Open the picture dusk.png").click();
  await at("viewer", "1 of 2");
  await page.getByRole("dialog").getByRole("button", { name: "Forward" }).click();
  await at("forward", "Forward to");
  await dismiss();

  await open(chats.design);
  for (const [name, buttons, text] of [
    ["requests", ["Review"], "Decline"],
    ["online", ["1 online"], "(you)"],
    ["room-settings", ["Details", "Room settings"], "Who can join"],
    ["invite-links", ["Details", "Invite links"], "0 of 10 uses"],
  ]) {
    for (const button of buttons) await tab.button(button).click();
    await at(name, text);
    await dismiss();
  }

  await open(chats.support);
  await tab.composer.fill("Thanks @");
  await at("mention-picker", "everybody here");
  await tab.composer.fill("");
  await tab.message("Cheap watches").locator(".text").click();
  await at("streaming", "million rows");
  await tab.act("Cheap watches", "Report");
  await at("report", "Send report");
  await dismiss();
  for (const [name, buttons, text] of [
    ["pins", ["Pinned messages"], "Pinned messages"],
    ["reports", ["See reports"], "Spam"],
    ["time-out", ["See reports", "Time out"], "For how long"],
    ["restrictions", ["Details", "Timeouts and bans"], "trudy"],
  ]) {
    for (const button of buttons) await tab.button(button).click();
    await at(name, text);
    await dismiss();
  }
  await page.getByRole("link", { name: "2 replies" }).click();
  await at("thread", "missing index");
  await server.api("conversation.update", { ...chats.busy, slow_mode_ms: 60_000 });
  await open(chats.busy);
  await at("slow-mode", "one message every");
  await server.api("member.timeout", { ...chats.busy, users: [me], until: Date.now() + 3_600_000 });
  await at("timed-out", "You are timed out");

  await open(chats.group);
  await tab.message("ship it").locator(".text").click();
  await at("group", "created the group");
  await tab.act("ship it", "React");
  await at("reactions", "🙏");
  await dismiss();
  await tab.button("Details").click();
  await at("group-details", "Add people");
  await page.locator(".member", { hasText: "bob" }).click();
  await at("member", "Remove from group");
  await tab.button("Block").click();
  await at("question", "They cannot write to you");
  await dismiss();
  await page.locator(".switch").dispatchEvent("click");
  await tab.composer.fill("Writing the notes now");
  await tab.button("Send").click();
  await tab.act("ship it", "Reply");
  await at("offline", "Replying to");
  await tab.button("Details").click();
  await at("offline-details", "when you are back online");
  await dismiss();
  await server.api("conversation.freeze", chats.group);
  await tab.button("Go online").click();
  await at("unsent", "Try again");

  await server.api("user.ban", { user: me });
  await at("banned", "is banned");
  await tab.button("Sign out").click();
  await at("sign-out", "1 unsent message");
  await page.getByRole("dialog").getByRole("button", { name: "Sign out" }).click();
  await at("sign-in", "Your name");
  await page.getByLabel("Your name").fill(`new ${me}`);
  await page.keyboard.press("Enter");
  await at("welcome", "No chats yet");
}
