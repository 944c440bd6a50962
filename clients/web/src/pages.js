import { ChannelsPage } from "./channels.js";
import { ChatPage } from "./chat.js";
import { FeedPage } from "./feed.js";
import { HomePage } from "./home.js";

/** @import { App, Page } from "./app.js" */
/** @import { Route } from "./route.js" */

const PAGES = { home: HomePage, feed: FeedPage, channels: ChannelsPage };

/**
 * Opens the page that a route names.
 * @param {App} app
 * @param {Route} route
 * @returns {Page}
 */
export function pageFor(app, route) {
  return route.page === "chat" ? new ChatPage(app, route.target) : new PAGES[route.page](app);
}
