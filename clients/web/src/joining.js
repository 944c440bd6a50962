// How somebody gets into a room by themselves.

import { h } from "./dom.js";

/** @import { Conversation } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

/**
 * The button that joins a group, asks to join it, withdraws that request, or follows a channel.
 * @param {App} app
 * @param {Pick<Conversation, "conversation" | "kind" | "join" | "requested">} room
 * @param {(now: { joined: boolean, requested: boolean }) => void} [changed]
 */
export function joinButton(app, { conversation, kind, join = "invite", requested }, changed) {
  const { client } = app;
  // A request goes on waiting when the group opens, but then nobody has to answer it.
  const isWaiting = requested && join !== "open";
  /**
   * @param {string} label
   * @param {() => Promise<{ joined: boolean, requested: boolean }>} request
   */
  const button = (label, request) => {
    const onclick = async () => {
      const now = await app.reportFailure(request());
      if (now) changed?.(now);
    };
    return h("button", { class: !isWaiting && "primary", disabled: !app.isOnline, onclick }, label);
  };
  if (kind === "channel") {
    const follow = () =>
      client.channel.follow({ conversation }).then(() => ({ joined: true, requested: false }));
    return app.may("channel.follow") && button("Follow", follow);
  }
  if (isWaiting) {
    const withdraw = () =>
      client.member
        .remove({ conversation, users: [app.user] })
        .then(() => ({ joined: false, requested: false }));
    return app.may("member.remove") && button("Withdraw request", withdraw);
  }
  if (join === "invite" || !app.may("conversation.join")) return undefined;
  return button(join === "open" ? "Join" : "Ask to join", () =>
    client.conversation
      .join({ conversation })
      .then(({ joined }) => ({ joined, requested: !joined })),
  );
}

/**
 * What an outsider has in place of the composer.
 * @param {App} app
 * @param {Conversation} entry
 */
export function outsiderFooter(app, entry) {
  const text =
    entry.requested && entry.join !== "open"
      ? "You have asked to join. An admin will answer."
      : {
          open: "Anybody can join this group.",
          request: "An admin decides who joins this group.",
          invite: "You need an invitation to join this group.",
        }[entry.join ?? "invite"];
  return h("footer.closed.outside", {}, h("p", {}, text), joinButton(app, entry));
}
