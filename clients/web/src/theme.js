const THEME = "tidings-demo:theme";

/** Until the user chooses, the system's setting applies. */
export function restoreTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "system";
}

export function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  localStorage.setItem(
    THEME,
    (localStorage.getItem(THEME) ?? system) === "dark" ? "light" : "dark",
  );
  restoreTheme();
}
