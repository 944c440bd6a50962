import { ChatState, Client, webStorage } from "../../js/src/index.js";
import { draw } from "./dom.js";
import { fetchToken, namesUsedHere } from "./login.js";
import { linkTo, routeOf } from "./route.js";
import { readTabValue, writeTabValue } from "./tab-storage.js";
import { restoreTheme } from "./theme.js";

/** @import { Child } from "./dom.js" */
/** @import { Route } from "./route.js" */

/**
 * What fills the main pane.
 * @typedef {object} Page
 * @property {() => Child} view
 * @property {() => void} [drawn] Called once the view is on screen.
 * @property {() => void} [leave]
 */

/**
 * The views all use the app, so the app is handed them and does not import them.
 * @typedef {object} Views
 * @property {(app: App) => Child} layout
 * @property {(app: App, route: Route) => Page} pageFor
 */

export const LISTS = {
  pinned: { archived: false, pinned: true },
  others: { archived: false, pinned: false },
  archived: { archived: true },
};

const AWAY_AFTER_MS = 60_000;
const TOAST_MS = 6000;

/** Holds the client and what is open, and draws the page whenever either changes. */
export class App {
  route = routeOf(location.hash);
  /** @type {(() => Child) | undefined} */
  dialog;
  /**
   * Changes each time a dialog opens, so that it gets a new element. The old element may not have
   * fired `close` yet.
   */
  dialogKey = 0;
  toast = "";
  showsArchive = false;
  #root;
  #views;
  #isDrawDue = false;
  /** @type {Record<string, ReturnType<typeof setTimeout>>} */
  #timers = {};

  /**
   * @param {HTMLElement} root
   * @param {string} user
   * @param {Views} views
   */
  constructor(root, user, views) {
    this.#root = root;
    this.#views = views;
    this.user = user;
    this.client = new Client({
      url: "v1/ws",
      user,
      token: () => fetchToken(user),
      storage: webStorage(localStorage),
      start: "now",
    });
    if (readTabValue("offline")) this.client.disconnect();
    this.client.on("status", ({ state }) =>
      writeTabValue("offline", state === "offline" ? "yes" : ""),
    );
    this.state = new ChatState(this.client);
    for (const filter of Object.values(LISTS)) this.state.openList(filter);
    this.state.subscribe(this.redraw);
    this.client.on("error", (error) => {
      // The banner shows what is wrong with the connection.
      if (this.client.status.error !== error) this.showToast(error.message);
    });
    addEventListener("hashchange", () => this.#navigate());
    addEventListener("storage", () => {
      restoreTheme();
      this.redraw();
    });
    document.addEventListener("visibilitychange", () => this.#updatePresence());
    /** @type {Page} */
    this.page = views.pageFor(this, this.route);
    this.redraw();
  }

  get isOnline() {
    return this.client.status.state === "online";
  }

  /** The users whom this user is likely to write to. */
  get suggestedUsers() {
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
      draw(this.#root, this.#views.layout(this));
      this.page.drawn?.();
    });
  };

  /** @param {Parameters<typeof linkTo>[0]} chat */
  go(chat) {
    this.showDialog(undefined);
    location.hash = linkTo(chat);
  }

  /** @param {(() => Child) | undefined} dialog */
  showDialog(dialog) {
    const element = document.querySelector("dialog");
    // `close()` gives the focus back to the element that opened the dialog.
    if (!dialog) element?.close();
    else if (!element?.open) this.dialogKey++;
    this.dialog = dialog;
    this.redraw();
  }

  /** @param {string} text */
  showToast(text) {
    this.toast = text;
    clearTimeout(this.#timers.toast);
    if (text) this.#timers.toast = setTimeout(() => this.showToast(""), TOAST_MS);
    this.redraw();
  }

  /**
   * Returns the request's answer. If it fails, shows a toast and returns undefined.
   * @template Answer
   * @param {Promise<Answer>} request
   */
  async reportFailure(request) {
    try {
      return await request;
    } catch (error) {
      this.showToast(`That did not work: ${/** @type {Error} */ (error).message}`);
      return undefined;
    }
  }

  #navigate() {
    this.page.leave?.();
    this.showDialog(undefined);
    this.route = routeOf(location.hash);
    this.page = this.#views.pageFor(this, this.route);
    this.redraw();
  }

  #updatePresence() {
    /** @param {"online" | "away"} state */
    const set = (state) => void this.client.presence.set({ state }).catch(() => {});
    clearTimeout(this.#timers.away);
    if (document.hidden) this.#timers.away = setTimeout(() => set("away"), AWAY_AFTER_MS);
    else set("online");
    this.redraw();
  }
}
