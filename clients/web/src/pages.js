import { ChannelsPage } from "./channels.js";
import { ChatPage } from "./chat.js";
import { FeedPage } from "./feed.js";
import { HomePage } from "./home.js";
import { PeoplePage } from "./people.js";

/** @import { App, Page } from "./app.js" */
/** @import { Route } from "./route.js" */

const PAGES = { home: HomePage, feed: FeedPage, channels: ChannelsPage, people: PeoplePage };

/**
 * Opens the page that a route names.
 * @param {App} app
 * @param {Route} route
 * @returns {Page}
 */
export function pageFor(app, route) {
  if (route.page === "chat") return new ChatPage(app, route.target, route.seq);
  return new PAGES[route.page](app);
}
