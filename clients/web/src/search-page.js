import { serverNow } from "./clock.js";
import { emptyState, headerWithBack, paneHeader } from "./components.js";
import { h } from "./dom.js";
import { pluralize, subjectOf, titleOf } from "./format.js";
import { cardId } from "./message-cards.js";
import { explain } from "./problems.js";
import { linkTo } from "./route.js";
import { Scroller } from "./scroller.js";
import { QUERY_ID, SearchForm } from "./search-form.js";
import { hitCard } from "./search-hit.js";

/** @import { SearchHit, Target } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

const HIT_LINKS = ".hits .heading a";
const UNAVAILABLE = "Search is not available";
const TIPS =
  'Find words in messages and in the names of files. Put a "phrase in quotes", and leave out a word with -word.';
const MINUS = " A - leaves out the word after it, unless it is in quotes.";
const INCOMPLETE = "Some messages may be missing, because not all of them can be searched yet. ";

/** Searches messages, everywhere or in one conversation. */
export class SearchPage {
  #app;
  #search;
  #form;
  #scroller = new Scroller(".excerpt");
  /** The list has yet to be put back as it was left. */
  #isReturning = true;
  /** The index of the first hit of the page that the user has asked for. @type {number | undefined} */
  #firstAdded;
  /** The index of the hit that had the focus before this draw. */
  #focusedAt = -1;
  /** Whose profiles are watched. @type {{ key: string, releases: (() => void)[] }} */
  #watched = { key: "", releases: [] };

  /**
   * @param {App} app
   * @param {Target | undefined} chat
   */
  constructor(app, chat) {
    this.#app = app;
    this.#search = app.searches.of(chat);
    this.#search.wantsFocus ||= !this.#search.opened;
    this.#form = new SearchForm(app, this.#search);
    // This brings the title, and the events too if the user is not in it.
    if (chat) app.holdForPage(app.state.open(chat));
  }

  leave() {
    this.#scroller.measure();
    if (!this.#isReturning) this.#search.anchor = this.#scroller.anchor;
    this.#search.watchEnded();
    for (const release of this.#watched.releases) release();
  }

  /**
   * The arrows lead from the field through the hits.
   * @param {KeyboardEvent & { target: Element }} event
   */
  onKeyDown(event) {
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!step || event.isComposing) return;
    const stops = [...document.querySelectorAll(`#${QUERY_ID}, ${HIT_LINKS}`)];
    const next = stops.includes(event.target) && stops[stops.indexOf(event.target) + step];
    if (!(next instanceof HTMLElement)) return;
    event.preventDefault();
    next.focus({ preventScroll: true });
    next.closest("li")?.scrollIntoView({ block: "nearest" });
  }

  view() {
    const [app, search] = [this.#app, this.#search];
    if (!app.may("message.search"))
      return [
        paneHeader(h("div.heading", {}, h("h1", {}, "Search"))),
        emptyState("search", UNAVAILABLE, "This app does not allow it."),
      ];
    if (!search.isEmpty) search.list.load();
    this.#focusedAt = hitLinks().findIndex((link) => link.matches(":focus"));
    /** @param {HTMLElement} element */
    const mounted = (element) => {
      this.#scroller.element = element;
    };
    const header = [h("h1.unseen", {}, "Search"), this.#form.queryField(this.#label())];
    return [
      search.chat
        ? headerWithBack({ href: linkTo(search.chat), "aria-label": "Back to the chat" }, header)
        : paneHeader(header),
      h(
        "div.page.search-page",
        { tabindex: -1, mounted },
        h(
          "div.cards",
          {},
          this.#form.options(),
          h("p.note.summary", { role: "status" }, this.#summary()),
          this.#results(),
        ),
      ),
    ];
  }

  drawn() {
    const search = this.#search;
    const { hits, list } = search;
    const input = document.getElementById(QUERY_ID);
    if (search.wantsFocus && input instanceof HTMLInputElement) {
      search.wantsFocus = false;
      input.focus();
      input.select();
    }
    this.#form.drawn();
    this.#watchProfiles(hits ?? []);
    this.#redrawAtExpiry(hits ?? []);
    if (list.isOutdated) {
      [this.#isReturning, this.#firstAdded] = [false, undefined];
      // The user may be about to set a filter, which has to stay where it is.
      if (document.activeElement === input) this.#scroller.element?.scrollTo(0, 0);
    }
    if (this.#isReturning && hits) this.#return();
    // The keys go on from where a hit that has gone was.
    if (this.#focusedAt >= 0 && !document.activeElement?.matches(`#${QUERY_ID}, ${HIT_LINKS}`))
      (hitLinks()[this.#focusedAt] ?? hitLinks().at(-1) ?? input)?.focus();
    const added = hits?.[this.#firstAdded ?? Infinity];
    if (!added) return;
    this.#firstAdded = undefined;
    if (document.activeElement !== input) focusHit(added);
  }

  #return() {
    const search = this.#search;
    this.#scroller.anchor = search.anchor;
    this.#scroller.restore();
    if (search.opened && !focusHit(search.opened))
      this.#scroller.element?.focus({ preventScroll: true });
    this.#isReturning = false;
  }

  #label() {
    const app = this.#app;
    const { chat, criteria } = this.#search;
    if (!chat || criteria.isEverywhere) return "Search all messages";
    const subject = subjectOf(chat.to, app.state.timeline(chat).entry);
    const title = subject ? `\u2068${titleOf(subject, app.user, app.profiles)}\u2069` : "this chat";
    return subject?.kind === "direct" ? `Search the chat with ${title}` : `Search in ${title}`;
  }

  /** A screen reader says this whenever it changes, so it also has what shows elsewhere. */
  #summary() {
    const { isEmpty, hits, list } = this.#search;
    /** @param {string} text */
    const unseen = (text) => h("span.unseen", {}, text);
    if (isEmpty) return undefined;
    if (list.error) return unseen(explain(list.error));
    if (!hits || list.isOutdated) return this.#app.isOnline && "Searching…";
    if (hits.length === 0) return !list.hasMore && unseen("No messages found");
    return `${list.hasMore ? "More than " : ""}${pluralize(hits.length, "message")} found`;
  }

  #results() {
    const [app, search] = [this.#app, this.#search];
    const { hits, list } = search;
    if (search.isEmpty) return emptyState("search", this.#label(), TIPS);
    if (!app.isOnline && (!hits || list.isOutdated))
      return emptyState("offline", "Search needs a connection", "It runs when you are back.");
    if (list.error?.code === "forbidden" || list.error?.code === "not_found")
      return emptyState("alert", UNAVAILABLE, explain(list.error));
    if (list.error?.code === "too_large")
      return emptyState("search", "That is too long", "Try fewer words.");
    if (!hits) return list.error && list.footer();
    const again = { onclick: () => list.reload(), disabled: !app.isOnline };
    const cards = hits.map((hit) => hitCard(app, search, hit));
    // The button for more is off while they load, and so loses the focus.
    /** @param {MouseEvent & { target: Element }} event */
    const onclick = ({ target }) => {
      if (target.closest("button")) this.#firstAdded = hits.length;
    };
    return [
      search.isIncomplete && h("p.notice", {}, INCOMPLETE, h("button.link", again, "Search again")),
      cards.length > 0
        ? h("ul.hits", { "aria-label": "Results", "aria-busy": list.isOutdated }, cards)
        : !list.hasMore && this.#nothingFound(),
      h("div", { onclick }, list.footer()),
    ];
  }

  #nothingFound() {
    const search = this.#search;
    const advice = [
      search.filterCount > 0 ? "Try other words, or fewer filters." : "Try other words.",
      /\s-[^\s-]|^-[^\s-]/.test(search.criteria.query) ? MINUS : "",
    ].join("");
    const onclick = () => {
      search.wantsFocus = true;
      search.change({ isEverywhere: true });
    };
    const widen = !search.criteria.isEverywhere && h("button", { onclick }, "Search everywhere");
    return emptyState("search", "Nothing found", advice, widen);
  }

  /** @param {SearchHit[]} hits */
  #watchProfiles(hits) {
    const { from } = this.#search.criteria;
    /** @type {{ from?: string, conversation?: string }[]} */
    const shown = [{ from }, ...hits].filter(({ from }) => from);
    const key = JSON.stringify(shown.map(({ from, conversation }) => [from, conversation]));
    if (key === this.#watched.key) return;
    const releases = shown.map(({ from = "", conversation }) =>
      this.#app.state.watchProfiles([from], conversation),
    );
    for (const release of this.#watched.releases) release();
    this.#watched = { key, releases };
  }

  /** @param {SearchHit[]} hits */
  #redrawAtExpiry(hits) {
    const retentionMs = this.#app.client.welcome?.history_retention_ms ?? Infinity;
    this.#app.redrawIn(Math.min(...hits.map(({ at }) => at)) + retentionMs - serverNow());
  }
}

function hitLinks() {
  return /** @type {HTMLElement[]} */ ([...document.querySelectorAll(HIT_LINKS)]);
}

/**
 * Returns whether the hit is still there.
 * @param {Pick<SearchHit, "conversation" | "seq">} hit
 */
function focusHit(hit) {
  const link = document.getElementById(cardId(hit))?.querySelector("a");
  link?.focus({ preventScroll: true });
  return Boolean(link);
}
