import { ChatState, Client, indexedDbStorage, webStorage } from "../../js/src/index.js";
import { setServerClock } from "./clock.js";
import { isAllowed } from "./denied.js";
import { draw } from "./dom.js";
import { Drafts } from "./drafts.js";
import { refuseStrayDrops } from "./file-input.js";
import { FileLoads } from "./file-loads.js";
import { nameOf } from "./format.js";
import { announceRequest } from "./join-requests.js";
import { fetchToken, namesUsedHere, SERVER_URL, signOut } from "./login.js";
import { resolveAvatarsBy } from "./person.js";
import { explain } from "./problems.js";
import { PushSwitch } from "./push-switch.js";
import { announceReport } from "./reports.js";
import { RequestCounts } from "./request-counts.js";
import { announceRestriction } from "./restrictions.js";
import { linkTo, routeOf } from "./route.js";
import { Searches } from "./searches.js";
import { ShownNotifications } from "./shown-notifications.js";
import { SlowMode } from "./slow-mode.js";
import { readTabValue, writeTabValue } from "./tab-storage.js";
import { tenantOf } from "./tenants.js";
import { restoreTheme } from "./theme.js";

/** @import { DirectoryOrder, Filter, PublicProfile } from "../../js/src/index.js" */
/** @import { Ability } from "./denied.js" */
/** @import { Child } from "./dom.js" */
/** @import { Route } from "./route.js" */

/**
 * What fills the main pane.
 * @typedef {object} Page
 * @property {() => Child} view
 * @property {() => void} [drawn] Called once the view is on screen.
 * @property {(event: KeyboardEvent & { target: Element }) => void} [onKeyDown]
 * @property {(route: Route) => boolean} [follow] Returns true if it shows the new route itself.
 * @property {() => void} [leave]
 */

/**
 * The views all use the app, so the app is handed them and does not import them.
 * @typedef {object} Views
 * @property {(app: App) => Child} layout
 * @property {(app: App, route: Route) => Page} pageFor
 */

/** What the sidebar can show. Each is one or more lists, one below the other. */
export const LISTS = /** @satisfies {Record<string, Filter[]>} */ ({
  all: [
    { archived: false, pinned: true },
    { archived: false, pinned: false },
  ],
  unread: [{ unread: true }],
  archived: [{ archived: true }],
});

export const ROWS_AT_ONCE = 60;
const AWAY_AFTER_MS = 60_000;
const TOAST_MS = 6000;
const GATHER_MS = 50;
const MAX_TIMER_MS = 2 ** 31 - 1;

/** Holds the client and what is open, and draws the page whenever either changes. */
export class App {
  route = routeOf(location.hash);
  /** The last one shows. The others are those that it was opened from. @type {(() => Child)[]} */
  dialogs = [];
  /**
   * Changes each time a dialog opens, so that it gets a new element. The old element may not have
   * fired `close` yet.
   */
  dialogKey = 0;
  toast = "";
  /** How far each covered dialog was scrolled, by its depth. @type {number[]} */
  dialogScrolls = [];
  /** Changes with the page, so that each starts with new elements. */
  pageKey = 0;
  /**
   * What the sidebar shows. `rows` grows as it is scrolled.
   * @type {{ name: keyof typeof LISTS, query: string, rows: number }}
   */
  list = { name: "all", query: "", rows: ROWS_AT_ONCE };
  /**
   * What the directory shows. It outlasts the page, so that Back from a room leads to the same list.
   * @type {{ query: string, category: string, sort: DirectoryOrder }}
   */
  directorySearch = { query: "", category: "", sort: "trending" };
  #root;
  #views;
  #isDrawDue = false;
  #isGathering = false;
  #nextDrawAt = Infinity;
  /** @type {(() => void)[]} */
  #releases = [];
  /** @type {Record<string, ReturnType<typeof setTimeout>>} */
  #timers = {};

  /**
   * @param {HTMLElement} root
   * @param {string} user
   * @param {Views} views
   * @param {Promise<ServiceWorkerRegistration | undefined>} worker
   */
  constructor(root, user, views, worker) {
    this.#root = root;
    this.#views = views;
    this.user = user;
    this.drafts = new Drafts(user);
    this.client = new Client({
      url: SERVER_URL,
      user,
      token: () => fetchToken(user),
      storage: webStorage(localStorage),
      // In a database of their own, large files do not hold up the cache.
      fileStorage: indexedDbStorage("tidings-unsent-files"),
      start: "now",
    });
    if (readTabValue("offline")) this.client.disconnect();
    this.client.on("status", ({ state }) =>
      writeTabValue("offline", state === "offline" ? "yes" : ""),
    );
    this.client.on("status", () => this.client.welcome && setServerClock(this.client.welcome));
    // This listener has to run before the state's own.
    this.client.on("delta", () => this.#gatherChanges());
    this.state = new ChatState(this.client, { cache: indexedDbStorage(), topLevel: true });
    this.state.openThreads();
    this.fileLoads = new FileLoads(this);
    resolveAvatarsBy(this.client);
    refuseStrayDrops();
    this.slowMode = new SlowMode(this);
    for (const filter of Object.values(LISTS).flat()) this.state.openList(filter);
    this.requestCounts = new RequestCounts(this);
    this.searches = new Searches(this);
    this.pushSwitch = new PushSwitch(this, worker);
    this.notifications = new ShownNotifications(this, worker);
    this.client.on("status", ({ state, error }) => {
      if (state !== "closed" || !error) return;
      this.closeDialogs();
      // A user whom the server has turned away must leave no text on the screen.
      const isShutOut = error.code === "unauthorized" || error.code === "forbidden";
      if (isShutOut && this.pushSwitch.isOn) this.notifications.clear();
    });
    this.state.subscribe(() => this.#isGathering || this.redraw());
    this.client.on("event", (event) => this.drafts.dropOrphans(event));
    for (const announce of [announceRequest, announceReport, announceRestriction])
      this.client.on("event", (event) => announce(this, event));
    this.client.on("error", (error) => {
      // The banner shows what is wrong with the connection, and a failed send shows its own error.
      const isShown = [this.client.status, ...this.state.getSnapshot().pending].some(
        (one) => one.error === error,
      );
      if (!isShown) this.showToast(explain(error));
    });
    addEventListener("hashchange", () => this.#navigate());
    for (const type of ["storage", "pageshow"])
      addEventListener(type, () => this.#followOtherTabs());
    document.addEventListener("visibilitychange", () => this.#updatePresence());
    // Which message is the tab stop depends on where the list is scrolled to.
    addEventListener("keydown", ({ key }) => key === "Tab" && this.redraw());
    if (this.isAway) this.#updatePresence();
    /** @type {Page} */
    this.page = views.pageFor(this, this.route);
    this.redraw();
  }

  get isOnline() {
    return this.client.status.state === "online";
  }

  get profiles() {
    return this.state.getSnapshot().profiles;
  }

  /** The user has chosen to look away. */
  get isAway() {
    return readTabValue("away") !== "";
  }

  set isAway(isAway) {
    writeTabValue("away", isAway ? "yes" : "");
    this.#updatePresence();
  }

  /** The users whom this user is likely to write to. */
  get suggestedUsers() {
    const { conversations, contacts, blocked } = this.state.getSnapshot();
    const peers = conversations.flatMap(({ peer }) => peer ?? []);
    const neighbours = namesUsedHere().filter((name) => name.startsWith(tenantOf(this.user)));
    const names = new Set([...peers, ...contacts, ...neighbours]);
    for (const name of [this.user, ...blocked]) names.delete(name);
    return [...names];
  }

  /**
   * Whether the server lets clients do this. If not, it has no control.
   * @param {Ability} request
   */
  may(request) {
    return isAllowed(request, this.client.welcome?.denied);
  }

  /**
   * Whether the server stores files, and lets clients add them in this way.
   * @param {"attachment.create" | "attachment.forward"} request
   */
  mayAddFiles(request) {
    return this.client.welcome?.limits.file_bytes !== 0 && this.may(request);
  }

  /**
   * @param {string} user
   * @returns {PublicProfile}
   */
  profileOf(user) {
    return this.profiles.get(user) ?? { user };
  }

  /** @param {string} user */
  nameOf(user) {
    return nameOf(user, this.profiles);
  }

  /** @param {() => void} release Called when the page is left. */
  holdForPage(release) {
    this.#releases.push(release);
  }

  redraw = () => {
    if (this.#isDrawDue) return;
    this.#isDrawDue = true;
    queueMicrotask(() => {
      this.#isDrawDue = false;
      const { unread } = this.state.getSnapshot();
      const title = `${unread > 0 ? `(${unread}) ` : ""}${this.nameOf(this.user)} · Tidings`;
      if (document.title !== title) document.title = title;
      draw(this.#root, this.#views.layout(this));
      this.page.drawn?.();
      this.requestCounts.load();
    });
  };

  /**
   * For a view that changes with time. It has to ask again at each draw.
   * @param {number} ms
   */
  redrawIn(ms) {
    const at = performance.now() + ms;
    if (at >= this.#nextDrawAt) return;
    this.#nextDrawAt = at;
    const due = () => {
      this.#nextDrawAt = Infinity;
      this.redraw();
    };
    clearTimeout(this.#timers.draw);
    this.#timers.draw = setTimeout(due, Math.min(ms, MAX_TIMER_MS));
  }

  /** @param {Parameters<typeof linkTo>[0]} chat */
  go(chat) {
    this.closeDialogs();
    location.hash = linkTo(chat);
  }

  /** @param {() => Child} dialog It covers any that is open, until `goBack`. */
  showDialog(dialog) {
    if (!document.querySelector("dialog")?.open)
      [this.dialogs, this.dialogKey] = [[], this.dialogKey + 1];
    const scrolled = document.querySelector(".sheet-body")?.scrollTop ?? 0;
    this.dialogScrolls.splice(this.dialogs.length, Infinity);
    this.dialogScrolls[this.dialogs.length] = scrolled;
    this.dialogs.push(dialog);
    this.redraw();
  }

  goBack() {
    if (this.dialogs.length > 1) this.dialogs.pop();
    else this.closeDialogs();
    this.redraw();
  }

  closeDialogs() {
    // `close()` gives the focus back to the element that opened the dialog.
    document.querySelector("dialog")?.close();
    this.dialogs = [];
    this.redraw();
  }

  /** @param {Partial<App["list"]>} list */
  showList(list) {
    this.list = { ...this.list, rows: ROWS_AT_ONCE, ...list };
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
      this.showToast(explain(error));
      return undefined;
    }
  }

  signOut() {
    return signOut(this.user, async () => {
      const { isOn } = this.pushSwitch;
      await this.client.signOut();
      if (isOn) await this.notifications.clear();
      this.drafts.clear();
    });
  }

  /**
   * Streams can bring hundreds of deltas a second, and a draw for each would leave no time for the
   * user's keys. This waits on a timer, because a hidden tab gets no animation frames.
   */
  #gatherChanges() {
    if (this.#isGathering) return;
    this.#isGathering = true;
    setTimeout(() => {
      this.#isGathering = false;
      this.redraw();
    }, GATHER_MS);
  }

  #navigate() {
    this.route = routeOf(location.hash);
    this.closeDialogs();
    if (this.page.follow?.(this.route)) return;
    this.page.leave?.();
    for (const release of this.#releases.splice(0)) release();
    this.pageKey++;
    this.page = this.#views.pageFor(this, this.route);
    this.redraw();
  }

  #followOtherTabs() {
    if (!namesUsedHere().includes(this.user) && !document.body.hidden) this.signOut();
    this.drafts.version++;
    restoreTheme();
    this.redraw();
  }

  #updatePresence() {
    /** @param {"online" | "away"} state */
    const set = (state) => void this.client.presence.set({ state }).catch(() => {});
    clearTimeout(this.#timers.away);
    if (this.isAway) set("away");
    else if (document.hidden) this.#timers.away = setTimeout(() => set("away"), AWAY_AFTER_MS);
    else set("online");
    this.redraw();
  }
}
