// What the server lets clients do. Denying one request also denies those that reach the same end.

/** @import { Requests } from "../../js/src/index.js" */

/** @typedef {keyof Requests | "direct.start" | "channel.browse"} Ability */

/** @type {Partial<Record<Ability, Ability[]>>} */
const NEEDS = {
  "attachment.forward": ["message.send", "attachment.get"],
  "channel.follow": ["channel.browse"],
  "conversation.join": ["member.add"],
  "conversation.mark_unread": ["receipt.mark"],
  "directory.list": ["channel.list", "channel.browse"],
  "invite.accept": ["member.add"],
  "invite.create": ["member.add"],
  "join_request.answer": ["member.add"],
  "member.ban": ["member.remove"],
  "member.timeout": ["member.remove"],
  "member.unban": ["member.remove"],
  "mention.list": ["message.list"],
  "message.pin": ["conversation.update"],
  "message.search": ["message.list"],
  "occupancy.list": ["conversation.get", "presence.watch"],
  "pin.list": ["message.list"],
  "report.list": ["message.list"],
  "restriction.list": ["member.list"],
  "thread.list": ["message.list"],
  "user.suggest": ["member.list"],
};

/**
 * @param {Ability} ability
 * @param {readonly string[]} [denied] From the answer to `hello`.
 */
export function isAllowed(ability, denied = []) {
  return ![ability, ...(NEEDS[ability] ?? [])].some((one) => denied.includes(one));
}
