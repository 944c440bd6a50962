import { untilEqual } from "./wait.js";

/** Waits until the index, which follows the messages a moment later, gives the user so many hits. */
export function untilFound(server, actor, query, count, fields) {
  return untilEqual(async () => {
    const found = await server.api("message.search", { actor, query, limit: 200, ...fields });
    return [found.messages.length, found.incomplete];
  }, [count, undefined]);
}
