// How a person is shown. Names are not unique, so the id stands beside one where a mix-up would hurt.

import { avatar, isolatedText } from "./components.js";
import { h } from "./dom.js";
import { kindOf, nameOf, titleOf } from "./format.js";

/** @import { Client, Conversation, Presence, PublicProfile } from "../../js/src/index.js" */
/** @import { Profiles } from "./format.js" */
/** @import { Props } from "./dom.js" */

/** A user may set any text as their avatar, and no other path of the server is to be loaded. */
export const UPLOADED_AVATAR = /^\/v1\/avatars\/[\w-]+$/;

/** @type {Client | undefined} */
let resolver;

/** @param {Client} client The server may be on another origin than the page. */
export function resolveAvatarsBy(client) {
  resolver = client;
}

/**
 * The picture covers the initial only once it has loaded, so a broken one leaves the initial.
 * @param {PublicProfile} profile
 * @param {Presence} [presence]
 */
export function personAvatar({ user, name = user, avatar: src }, presence) {
  const picture =
    src !== undefined &&
    (/^https:\/\//i.test(src) || UPLOADED_AVATAR.test(src)) &&
    h("img", {
      key: src,
      alt: "",
      // These come before `src`, which starts the request.
      referrerpolicy: "no-referrer",
      loading: "lazy",
      onload: ({ target }) => target.toggleAttribute("data-loaded", true),
      src: resolver?.resolveUrl(src) ?? src,
    });
  return avatar(name, "direct", presence, { seed: user, picture });
}

/**
 * A direct conversation has the avatar of its other user.
 * @param {Pick<Conversation, "kind" | "title" | "peer">} chat
 * @param {string} me
 * @param {Profiles} profiles
 * @param {Presence} [presence]
 */
export function chatAvatar(chat, me, profiles, presence) {
  const { peer: user = "" } = chat;
  const kind = kindOf(chat, me);
  if (kind === "direct") return personAvatar(profiles.get(user) ?? { user }, presence);
  return avatar(titleOf(chat, me, profiles), kind);
}

/**
 * @param {readonly string[]} users
 * @param {Profiles} profiles
 */
export function typingText(users, profiles) {
  if (users.length > 2) return "several people are typing…";
  const [first, second] = users.map((user) => isolatedText(nameOf(user, profiles)));
  return second ? [first, " and ", second, " are typing…"] : [first, " is typing…"];
}

/** @param {PublicProfile} profile */
export function nameAndId({ user, name = user }) {
  if (name === user) return isolatedText(user);
  return h("span.named", {}, isolatedText(name), " ", h("bdi.id", {}, user));
}

/**
 * @param {PublicProfile} profile
 * @param {Props} props
 */
export function personButton(profile, props) {
  const plain = { type: "button", key: profile.user };
  return h("button.person", { ...plain, ...props }, personAvatar(profile), nameAndId(profile));
}

/**
 * Offers a text as an id. It has no avatar, since there may be no such person.
 * @param {string} id
 * @param {Props} props
 */
export function idButton(id, props) {
  const label = h("span.named", {}, "Use the id ", isolatedText(id));
  return h("button.person.by-id", { type: "button", key: id, ...props }, label);
}

/**
 * What a dialog about somebody says below their name.
 * @param {PublicProfile} profile
 */
export function personFacts({ user, name = user, status }) {
  return [
    name !== user && h("p.note.text", {}, "Id: ", isolatedText(user)),
    status && h("p.text", { dir: "auto" }, status),
  ];
}
