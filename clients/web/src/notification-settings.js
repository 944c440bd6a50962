// The part of Settings about push notifications.

import { serverNow } from "./clock.js";
import { choice, isolatedText } from "./components.js";
import { h } from "./dom.js";
import { clockTime, dateAndTime, daysBetween } from "./format.js";
import { explain } from "./problems.js";

/** @import { SettingsSetFields } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

const HOUR_MS = 3_600_000;
const MORNING_HOUR = 8;

/** When each pause ends. @type {Record<string, (now: number) => number>} */
const PAUSES = {
  "1 hour": (now) => now + HOUR_MS,
  "8 hours": (now) => now + 8 * HOUR_MS,
  "Until tomorrow": (now) => new Date(now).setHours(24 + MORNING_HOUR, 0, 0, 0),
};

/** @param {App} app */
export function notificationSettings(app) {
  const { push_preview, quiet_until = 0 } = app.state.getSnapshot().settings ?? {};
  /** @param {SettingsSetFields} fields */
  const set = (fields) => app.reportFailure(app.client.settings.set(fields));
  return h(
    "div.stack.notification-settings",
    {},
    h("h3", {}, "Notifications"),
    deviceSwitch(app),
    app.may("settings.set") && [
      choice(
        "Sender and text, on all my devices",
        { show: "Show", hide: "Hide" },
        push_preview === undefined ? undefined : push_preview ? "show" : "hide",
        (answer) => set({ push_preview: answer === "show" }),
      ),
      quietTime(app, quiet_until, (quiet_until) => set({ quiet_until })),
    ],
  );
}

/** @param {App} app */
function deviceSwitch(app) {
  const { pushSwitch } = app;
  const { isOn, isBusy, owner, error } = pushSwitch;
  const obstacle = obstacleOf(app);
  const toggle = () => isBusy || (isOn ? pushSwitch.turnOff() : pushSwitch.turnOn());
  const other = !isOn &&
    owner !== undefined && [
      "This browser notifies ",
      isolatedText(app.nameOf(owner)),
      ". If you switch this on, it notifies you instead.",
    ];
  const note = obstacle ?? other;
  return h(
    "div.field",
    {},
    h(
      "button.switch",
      {
        role: "switch",
        "aria-checked": isOn,
        "aria-busy": isBusy,
        disabled: obstacle !== undefined && !isOn,
        onclick: toggle,
      },
      "Notify me on this device",
      h("span.track"),
    ),
    note && h("p.note", {}, note),
    error && h("p.problem", { role: "alert" }, explain(error)),
  );
}

/** @param {App} app */
function obstacleOf({ pushSwitch }) {
  if (!pushSwitch.isOffered) return "This app does not send notifications to browsers.";
  if (!isSecureContext) return "Notifications need a page that is served over HTTPS.";
  if (!pushSwitch.isSupported) return "This browser cannot show notifications.";
  if (pushSwitch.isBlocked)
    return "This browser blocks notifications from this site. You can allow them in its settings.";
  return undefined;
}

/**
 * @param {App} app
 * @param {number} until It may have passed.
 * @param {(until: number) => unknown} pause
 */
function quietTime(app, until, pause) {
  const label = "Pause on all my devices";
  const leftMs = until - serverNow();
  if (leftMs > 0) app.redrawIn(leftMs);
  const buttons = Object.entries(PAUSES).map(([name, end]) =>
    h("button", { onclick: () => pause(end(serverNow())) }, name),
  );
  return h(
    "div.field",
    { role: "group", "aria-label": label, tabindex: -1 },
    h("span", {}, label),
    leftMs > 0
      ? h(
          "div.notice.paused",
          { key: "paused" },
          h("span", { role: "status" }, `Paused until ${endText(until)}`),
          h("button", { onclick: () => pause(0) }, "Resume"),
        )
      : h("div.pauses", {}, buttons),
  );
}

/** @param {number} at */
function endText(at) {
  // The backend may set a time that is too far off for a `Date`.
  if (Number.isNaN(new Date(at).getTime())) return "further notice";
  const day = ["", "tomorrow at "][daysBetween(serverNow(), at)];
  return day === undefined ? dateAndTime(at) : day + clockTime(at);
}
