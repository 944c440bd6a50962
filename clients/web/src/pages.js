import { ChannelsPage } from "./channels.js";
import { ChatPage } from "./chat.js";
import { DirectoryPage } from "./directory.js";
import { FeedPage } from "./feed.js";
import { HomePage } from "./home.js";
import { InvitePage } from "./invite-page.js";
import { MentionsPage } from "./mentions-page.js";
import { PeoplePage } from "./people.js";
import { SearchPage } from "./search-page.js";
import { ThreadsPage } from "./threads-page.js";

/** @import { App, Page } from "./app.js" */
/** @import { Route } from "./route.js" */

const PAGES = {
  home: HomePage,
  feed: FeedPage,
  channels: ChannelsPage,
  directory: DirectoryPage,
  people: PeoplePage,
  threads: ThreadsPage,
  mentions: MentionsPage,
};

/**
 * Opens the page that a route names.
 * @param {App} app
 * @param {Route} route
 * @returns {Page}
 */
export function pageFor(app, route) {
  if (route.page === "chat") return new ChatPage(app, route);
  if (route.page === "invite") return new InvitePage(app, route.code);
  if (route.page === "search") return new SearchPage(app, route.target);
  return new PAGES[route.page](app);
}
