import { App } from "./app.js";
import { layout } from "./layout.js";
import { tabUser } from "./login.js";
import { pageFor } from "./pages.js";
import { askName } from "./sign-in.js";
import { restoreTheme } from "./theme.js";

const root = /** @type {HTMLElement} */ (document.getElementById("root"));
restoreTheme();
new App(root, tabUser() || (await askName(root)), { layout, pageFor });
