// A conversation's reports, as its admins see them.

import { messageAt } from "../../js/src/index.js";
import { attachmentsOf } from "./attachments.js";
import { choice, isolatedText } from "./components.js";
import { dialogBody, whileOnline } from "./dialogs.js";
import { h } from "./dom.js";
import { FetchedList } from "./fetched-list.js";
import { authorOf, pluralize, shortTime, textOf } from "./format.js";
import { askToDelete } from "./message-actions.js";
import { nameAndId } from "./person.js";
import { restrictButtons } from "./restrictions.js";
import { mayModerate } from "./roles.js";

/** @import { Event, Report, Target } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

/** More would push a message's buttons off the screen. */
const UNFOLDED_REPORTS = 3;

/**
 * Tells of a report that the admin would otherwise not notice.
 * @param {App} app
 * @param {Event} event
 */
export function announceReport(app, event) {
  if (event.type !== "report" || event.resolved) return;
  const [{ route }, { conversation }] = [app, event];
  if (route.page === "chat" && route.target.conversation === conversation) return;
  const title = app.state.entry({ conversation })?.title ?? "a group";
  app.showToast(`A message in \u2068${title}\u2069 was reported.`);
}

/** The reports of the open conversation. */
export class ReportQueue {
  #app;
  #target;
  #lists;
  /** @type {"open" | "resolved"} */
  #shown = "open";

  /**
   * @param {App} app
   * @param {Target} target
   */
  constructor(app, target) {
    this.#app = app;
    this.#target = target;
    this.#lists = { open: this.#list(false), resolved: this.#list(true) };
    const stop = app.client.on("event", (event) => {
      if (event.type !== "report" && event.type !== "message.deleted") return;
      // The erasure of an author empties the copies, and shows only as a deletion.
      const isReported = this.#lists.open.items?.some(({ seq }) => seq === event.seq);
      if (event.conversation === target.conversation && (isReported || event.type === "report"))
        for (const list of Object.values(this.#lists)) list.refresh();
    });
    app.holdForPage(stop);
  }

  get isAvailable() {
    return mayModerate(this.#app.state.entry(this.#target)) && this.#app.may("report.list");
  }

  /** Call it at each draw. */
  notice() {
    if (!this.isAvailable) return undefined;
    const { open } = this.#lists;
    open.load();
    const count = new Set(open.items?.map(({ seq }) => seq)).size;
    const subject = open.hasMore
      ? `${count}+ messages are`
      : pluralize(count, "message is", "messages are");
    return (
      count > 0 &&
      h(
        "div.notice.requests",
        {},
        h("p", {}, `${subject} reported.`),
        h("button.link", { onclick: () => this.show() }, "See reports"),
      )
    );
  }

  show() {
    this.#shown = "open";
    for (const list of Object.values(this.#lists)) list.reload();
    this.#app.showDialog(() => this.#dialog());
  }

  /** @param {boolean} resolved */
  #list(resolved) {
    const [app, target] = [this.#app, this.#target];
    return new FetchedList(
      app,
      async (page_token) => {
        const page = await app.client.report.list({ ...target, resolved, page_token });
        const users = page.reports.flatMap(({ by, message, resolved }) => [
          by,
          message.from,
          resolved?.by,
        ]);
        const named = users.filter((user) => user !== undefined);
        app.holdForPage(app.state.watchProfiles(named, target.conversation));
        for (const { seq } of page.reports) app.state.loadQuote(target, seq);
        return [page.reports, page.next_page_token];
      },
      (/** @type {Report} */ { report }) => report,
    );
  }

  #dialog() {
    const app = this.#app;
    if (!this.isAvailable) return dialogBody(app, "You can no longer see the reports");
    const list = this.#lists[this.#shown];
    list.load();
    // The reports of one message are resolved together, but may be of different texts.
    const groups = Map.groupBy(list.items ?? [], ({ seq, message }) => `${seq} ${textOf(message)}`);
    const cards = [...groups].map(
      ([key, reports]) => reports[0] && this.#card(key, reports[0], reports),
    );
    return dialogBody(
      app,
      "Reports",
      choice("Show", { open: "Open", resolved: "Resolved" }, this.#shown, (shown) => {
        this.#shown = shown;
        app.redraw();
      }),
      whileOnline(
        app,
        cards.length > 0 && h("ul.cards", {}, cards),
        list.items?.length === 0 && h("p.hint", {}, `No ${this.#shown} reports.`),
        list.footer(),
      ),
    );
  }

  /**
   * @param {string} key
   * @param {Report} first
   * @param {Report[]} reports
   */
  #card(key, { conversation, seq, message, resolved }, reports) {
    const app = this.#app;
    const timeline = app.state.timeline(this.#target);
    const now = messageAt(timeline, seq);
    const since = now?.deleted ? "deleted" : now && textOf(now) !== textOf(message) && "edited";
    const { from } = message;
    const resolve = () => app.reportFailure(app.client.report.resolve({ conversation, seq }));
    const mayDelete = !now?.deleted && !timeline.entry?.frozen && app.may("message.delete");
    const isOwn = from === app.user;
    const lines = reports.map((one) => this.#line("Reported", one));
    const folded = lines.splice(UNFOLDED_REPORTS);
    return h(
      "li.card.report",
      { key },
      h(
        "header",
        {},
        h("strong", {}, from ? nameAndId(app.profileOf(from)) : authorOf(message, app.profiles)),
        since && h("span.tag", {}, `${since} since`),
      ),
      h("p.text.evidence", { dir: "auto" }, textOf(message)),
      // Files are not copied into a report, so they are those that the message still has.
      now &&
        attachmentsOf(app, now, () =>
          [messageAt(app.state.timeline(this.#target), seq) ?? []].flat(),
        ),
      lines,
      folded.length > 0 &&
        h("details", {}, h("summary.note", {}, pluralize(folded.length, "more report")), folded),
      resolved
        ? this.#line("Resolved", resolved)
        : [
            restrictButtons(app, conversation, from),
            h(
              "div.buttons.even",
              {},
              mayDelete &&
                h("button.danger", { onclick: () => askToDelete(app, message) }, "Delete message"),
              !isOwn &&
                app.may("report.resolve") &&
                h("button.primary", { onclick: resolve }, "Resolve"),
            ),
            isOwn &&
              h("p.note", {}, "This is your own message, so somebody else has to resolve it."),
          ],
    );
  }

  /**
   * @param {string} verb
   * @param {Pick<Report, "at" | "by" | "reason">} act
   */
  #line(verb, { at, by, reason }) {
    const who = by && [" by ", isolatedText(this.#app.nameOf(by))];
    const why = reason && [": ", isolatedText(reason)];
    return h("p.note.text", {}, verb, who, `, ${shortTime(at)}`, why);
  }
}
