const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));

export const chat = byId("chat");
export const composer = /** @type {HTMLFormElement} */ (byId("composer"));
export const list = byId("messages");
export const login = /** @type {HTMLFormElement} */ (byId("login"));
export const logout = byId("logout");
export const problem = byId("problem");
export const status = byId("status");
