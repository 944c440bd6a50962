import { ChatState, Client, webStorage } from "../../js/src/index.js";
import { ChannelsPage } from "./channels.js";
import { ChatPage } from "./chat.js";
import { draw } from "./dom.js";
import { FeedPage } from "./feed.js";
import { HomePage } from "./home.js";
import { fetchToken, namesUsedHere } from "./login.js";
import { linkTo, routeOf } from "./route.js";
import { shell } from "./shell.js";
import { recall, remember } from "./tab.js";
import { restoreTheme } from "./theme.js";

/** @import { Child } from "./dom.js" */

/**
 * What fills the main pane.
 * @typedef {object} Page
 * @property {() => Child} view
 * @property {() => void} [drawn] Called once the view is on screen.
 * @property {() => void} [leave]
 */

const AWAY_AFTER_MS = 60_000;
const TOAST_MS = 6000;

/** Holds the client and what is open, and draws the page whenever either changes. */
export class App {
  route = routeOf(location.hash);
  /** @type {Page} */
  page = new HomePage(this);
  /** @type {(() => Child) | undefined} */
  dialog;
  /** Each opening gets an element of its own, since the last may not have reported its closing yet. */
  openings = 0;
  toast = "";
  #root;
  #isDrawDue = false;
  /** @type {Record<string, ReturnType<typeof setTimeout>>} */
  #timers = {};

  /**
   * @param {HTMLElement} root
   * @param {string} user
   */
  constructor(root, user) {
    this.#root = root;
    this.user = user;
    this.client = new Client({
      url: "v1/ws",
      user,
      token: () => fetchToken(user),
      storage: webStorage(localStorage),
      start: "now",
    });
    if (recall("offline")) this.client.disconnect();
    this.client.on("status", ({ state }) => remember("offline", state === "offline" ? "yes" : ""));
    this.state = new ChatState(this.client);
    this.state.subscribe(this.redraw);
    this.client.on("error", (error) => {
      // The banner shows what is wrong with the connection.
      if (this.client.status.error !== error) this.say(error.message);
    });
    addEventListener("hashchange", () => this.#navigate());
    addEventListener("storage", () => {
      restoreTheme();
      this.redraw();
    });
    document.addEventListener("visibilitychange", () => this.#showPresence());
    this.#navigate();
  }

  get isOnline() {
    return this.client.status.state === "online";
  }

  /** Those whom the user is likely to write to. */
  get people() {
    const peers = this.state.getSnapshot().conversations.flatMap(({ peer }) => peer ?? []);
    return [...new Set([...peers, ...namesUsedHere()])].filter((name) => name !== this.user);
  }

  redraw = () => {
    if (this.#isDrawDue) return;
    this.#isDrawDue = true;
    queueMicrotask(() => {
      this.#isDrawDue = false;
      const { unread } = this.state.getSnapshot();
      document.title = `${unread > 0 ? `(${unread}) ` : ""}${this.user} · Tidings`;
      draw(this.#root, shell(this));
      this.page.drawn?.();
    });
  };

  /** @param {Parameters<typeof linkTo>[0]} chat */
  go(chat) {
    this.show(undefined);
    location.hash = linkTo(chat);
  }

  /** @param {(() => Child) | undefined} dialog */
  show(dialog) {
    const element = document.querySelector("dialog");
    // Closing it properly gives the focus back to what opened it.
    if (!dialog) element?.close();
    else if (!element?.open) this.openings++;
    this.dialog = dialog;
    this.redraw();
  }

  /** @param {string} text */
  say(text) {
    this.toast = text;
    clearTimeout(this.#timers.toast);
    if (text) this.#timers.toast = setTimeout(() => this.say(""), TOAST_MS);
    this.redraw();
  }

  /**
   * Says why a request failed, and then gives nothing.
   * @template Answer
   * @param {Promise<Answer>} request
   */
  async attempt(request) {
    try {
      return await request;
    } catch (error) {
      this.say(`That did not work: ${/** @type {Error} */ (error).message}`);
      return undefined;
    }
  }

  #navigate() {
    const route = routeOf(location.hash);
    const pages = { home: HomePage, feed: FeedPage, channels: ChannelsPage };
    this.page.leave?.();
    this.show(undefined);
    this.route = route;
    this.page =
      route.page === "chat" ? new ChatPage(this, route.target) : new pages[route.page](this);
    this.redraw();
  }

  #showPresence() {
    /** @param {"online" | "away"} state */
    const set = (state) => void this.client.presence.set({ state }).catch(() => {});
    clearTimeout(this.#timers.away);
    if (document.hidden) this.#timers.away = setTimeout(() => set("away"), AWAY_AFTER_MS);
    else set("online");
    this.redraw();
  }
}
