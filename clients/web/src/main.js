import { App } from "./app.js";
import { layout } from "./layout.js";
import { guardHistory, tabUser } from "./login.js";
import { activeWorker, keepFilesForOffline } from "./offline.js";
import { pageFor } from "./pages.js";
import { askName } from "./sign-in.js";
import { restoreTheme } from "./theme.js";

const root = /** @type {HTMLElement} */ (document.getElementById("root"));
restoreTheme();
const worker = keepFilesForOffline()
  .catch((error) => console.warn("The page will not open offline:", error))
  .then(activeWorker);

// The first click of a double click may turn Follow into Unfollow, or put another button there.
root.addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !(/** @type {Element} */ (event.target).closest("button"))) return;
    event.preventDefault();
    event.stopPropagation();
  },
  true,
);

const known = tabUser();
guardHistory();
addEventListener("hashchange", guardHistory);
const user = known || (await askName(root));
guardHistory();
new App(root, user, { layout, pageFor }, worker);
