import { field, fieldValue, focus, form, NAME_RULES } from "./components.js";
import { draw, h } from "./dom.js";
import { fetchToken, namesUsedHere, signIn } from "./login.js";
import { personButton } from "./person.js";
import { routeOf } from "./route.js";

const SUGGESTED = ["alice", "bob", "carol"];

/**
 * @param {HTMLElement} root
 * @returns {Promise<string>}
 */
export function askName(root) {
  return new Promise((resolve) => {
    /** @param {string} user */
    const choose = async (user) => {
      try {
        // Somebody who is still signed in here can read their chats with no connection.
        if (!namesUsedHere().includes(user)) await fetchToken(user);
        signIn(user);
        resolve(user);
      } catch (error) {
        draw(root, view(choose, problemOf(/** @type {Error} */ (error))));
      }
    };
    draw(root, view(choose));
  });
}

/** @param {Error & { code?: string }} error */
function problemOf({ code, message }) {
  if (code !== "unauthorized") return "The server cannot be reached.";
  if (/tenant/i.test(message)) return "This server has tenants. Type a name such as acme/alice.";
  return "That name cannot be used.";
}

/**
 * @param {(user: string) => void} choose
 * @param {string} [problem]
 */
function view(choose, problem) {
  const names = [...new Set([...namesUsedHere(), ...SUGGESTED])].slice(0, 6);
  const intro =
    routeOf(location.hash).page === "invite"
      ? "Pick a name to see your invitation."
      : "Pick a name here and another in a second tab, and chat between the two.";
  return h(
    "main.sign-in",
    {},
    form(
      "form.card",
      (fields) => choose(fieldValue(fields, "name")),
      h("img", { src: "web/icon.svg", alt: "", width: 48, height: 48 }),
      h("h1", {}, "Welcome to Tidings"),
      h("p", {}, intro),
      field("Your name", "name", { ...NAME_RULES, mounted: focus }),
      problem && h("p.problem", { role: "alert" }, problem),
      h("button.primary", {}, "Start chatting"),
      h("p.or", {}, "or continue as"),
      h(
        "div.choices",
        {},
        names.map((name) => personButton({ user: name }, { onclick: () => choose(name) })),
      ),
    ),
    h(
      "p.note",
      {},
      "This is a demo: there are no passwords, and anybody on this machine can use any name.",
    ),
  );
}
