// React hooks over `ChatState`. Each takes `undefined` for the state, as on a server, and then
// returns what is empty.

import { useCallback, useEffect, useMemo, useRef, useState, useSyncExternalStore } from "react";
import { Client } from "./client.js";
import { onScreen } from "./on-screen.js";
import { ChatState } from "./state/chat-state.js";

/** @import { Options } from "./options.js" */
/** @import { FollowedThread, Message, Presence, PublicProfile } from "./protocol.js" */
/** @import { StateOptions } from "./state/chat-state.js" */
/** @import { Target } from "./state/conversation-list.js" */
/** @import { Filter, List } from "./state/list-windows.js" */
/** @import { Items } from "./state/live-list.js" */
/** @import { Snapshot } from "./state/snapshot.js" */
/** @import { Place, Timeline } from "./state/timeline.js" */

/**
 * Connects while the component is mounted, and again when `url` or `user` changes. Other options
 * are read when it connects, except `token`, of which the latest is used.
 * @template [Body=any]
 * @param {(Options & StateOptions) | undefined} options Undefined while nobody is signed in.
 * @returns {ChatState<Body> | undefined} Undefined on a server and in the first render.
 */
export function useChatState(options) {
  const latest = useRef(options);
  const key = options && JSON.stringify([options.url, `${options.user}`]);
  const [made, setMade] = useState(
    /** @type {{ key: string, state: ChatState<Body> } | undefined} */ (undefined),
  );
  useEffect(() => {
    latest.current = options;
  });
  useEffect(() => {
    const given = latest.current;
    if (!given || !key) return undefined;
    const token = () => {
      const { token } = latest.current ?? given;
      return typeof token === "function" ? token() : token;
    };
    const client = new Client({ start: "now", ...given, token });
    const state = new ChatState(client, given);
    setMade({ key, state });
    return () => {
      client.close();
      setMade(undefined);
    };
  }, [key]);
  // Until the effect has run, the state is still that of the last user.
  return made?.key === key ? made?.state : undefined;
}

/**
 * The status, the unread total, the contacts and all else in the snapshot.
 * @template Body
 * @param {ChatState<Body> | undefined} state
 * @returns {Snapshot<Body>}
 */
export function useSnapshot(state) {
  return useValue(state, (own) => own.getSnapshot(), ChatState.emptySnapshot);
}

/**
 * A conversation list. `state.loadMore(filter)` adds to it.
 * @template Body
 * @param {ChatState<Body> | undefined} state
 * @param {Filter} [filter]
 * @returns {List<Body>}
 */
export function useConversations(state, filter = {}) {
  const { archived, unread, pinned } = filter;
  useEffect(() => state?.openList({ archived, unread, pinned }), [state, archived, unread, pinned]);
  return useValue(state, (own) => own.list(filter), ChatState.emptyList);
}

/**
 * Keeps a conversation or a thread open, by default at its first unread message.
 * @template Body
 * @param {ChatState<Body> | undefined} state
 * @param {Target | undefined} target
 * @param {Place} [place]
 * @returns {Timeline<Body>}
 */
export function useTimeline(state, target, place = "unread") {
  const stable = useStableTarget(target);
  const [opened, setOpened] = useState(/** @type {object | undefined} */ (undefined));
  useEffect(() => {
    setOpened(stable);
    return stable && state?.open(stable, place);
  }, [state, stable, place]);
  // Until it is opened, the timeline is wherever its last visit left it.
  const current = opened === stable ? stable : undefined;
  const { emptyTimeline } = ChatState;
  return useValue(
    state,
    (own) => (current ? own.timeline(current) : emptyTimeline()),
    emptyTimeline,
  );
}

/**
 * The threads that the user follows. `state.loadMoreThreads()` adds to them.
 * @template Body
 * @param {ChatState<Body> | undefined} state
 * @returns {Items<FollowedThread<Body>>}
 */
export function useThreads(state) {
  useEffect(() => state?.openThreads(), [state]);
  return useValue(state, (own) => own.threads(), ChatState.emptyItems);
}

/**
 * A conversation's followed threads that have unread replies.
 * @template Body
 * @param {ChatState<Body> | undefined} state
 * @param {Target | undefined} target
 * @returns {Items<FollowedThread<Body>>}
 */
export function useUnreadThreads(state, target) {
  const stable = useStableTarget(target);
  useEffect(() => stable && state?.openUnreadThreads(stable), [state, stable]);
  return useValue(
    state,
    (own) => (stable ? own.unreadThreads(stable) : ChatState.emptyItems()),
    ChatState.emptyItems,
  );
}

/**
 * The messages that mention the user. `state.loadMoreMentions()` adds to them.
 * @template Body
 * @param {ChatState<Body> | undefined} state
 * @returns {Items<Message<Body>>}
 */
export function useMentions(state) {
  useEffect(() => state?.openMentions(), [state]);
  return useValue(state, (own) => own.mentions(), ChatState.emptyItems);
}

/**
 * A conversation's pinned messages.
 * @template Body
 * @param {ChatState<Body> | undefined} state
 * @param {Target | undefined} target
 * @returns {Items<Message<Body>>}
 */
export function usePins(state, target) {
  const stable = useStableTarget(target);
  useEffect(() => stable && state?.openPins(stable), [state, stable]);
  const { emptyItems } = ChatState;
  return useValue(state, (own) => (stable ? own.pins(stable) : emptyItems()), emptyItems);
}

/**
 * Marks as read what the user sees. Give the result as `ref` to an element around the messages, and
 * give each message the attribute `data-seq`.
 * @param {ChatState | undefined} state
 * @param {Target | undefined} target
 * @returns {(element: Element | null) => void}
 */
export function useSeen(state, target) {
  const stable = useStableTarget(target);
  const [container, setContainer] = useState(/** @type {Element | null} */ (null));
  useEffect(() => {
    if (!state || !stable || !container) return undefined;
    let frame = 0;
    const report = () => {
      const seqs = onScreen(container, "[data-seq]").map(({ dataset }) => Number(dataset.seq));
      state.markSeen(stable, seqs);
    };
    // By the next frame the app has scrolled to where it wants to be. A hidden page gets no frames.
    const reportSoon = () => {
      cancelAnimationFrame(frame);
      if (document.hidden) report();
      else frame = requestAnimationFrame(report);
    };
    const observers = /** @type {const} */ ([
      new MutationObserver(reportSoon),
      new ResizeObserver(reportSoon),
      new IntersectionObserver(reportSoon),
    ]);
    observers[0].observe(container, { childList: true, subtree: true });
    observers[1].observe(container);
    observers[2].observe(container);
    const events = ["scroll", "resize", "visibilitychange", "transitionend", "animationend"];
    for (const type of events) addEventListener(type, reportSoon, true);
    return () => {
      cancelAnimationFrame(frame);
      for (const observer of observers) observer.disconnect();
      for (const type of events) removeEventListener(type, reportSoon, true);
    };
  }, [state, stable, container]);
  return setContainer;
}

/**
 * A user's presence. It is undefined while it is unknown, as when there is no connection.
 * @param {ChatState | undefined} state
 * @param {string | undefined} user
 * @returns {Presence | undefined}
 */
export function usePresence(state, user) {
  useEffect(() => (user === undefined ? undefined : state?.watchPresence([user])), [state, user]);
  return useValue(
    state,
    (own) => own.getSnapshot().presence.get(user ?? ""),
    () => undefined,
  );
}

/**
 * A user's profile. It is undefined while it is unknown, and if it is empty or hidden.
 * @param {ChatState | undefined} state
 * @param {string | undefined} user
 * @param {string} [conversation] Where the user was seen, if the state does not show them itself.
 * @returns {PublicProfile | undefined}
 */
export function useProfile(state, user, conversation) {
  useEffect(
    () => (user === undefined ? undefined : state?.watchProfiles([user], conversation)),
    [state, user, conversation],
  );
  return useValue(
    state,
    (own) => own.getSnapshot().profiles.get(user ?? ""),
    () => undefined,
  );
}

/**
 * @template Body, Value
 * @param {ChatState<Body> | undefined} state
 * @param {(state: ChatState<Body>) => Value} read
 * @param {() => Value} empty
 */
function useValue(state, read, empty) {
  const subscribe = useCallback(
    (/** @type {() => void} */ changed) => state?.subscribe(changed) ?? (() => {}),
    [state],
  );
  return useSyncExternalStore(subscribe, () => (state ? read(state) : empty()), empty);
}

/**
 * A target is usually a literal or an entry, and so a new object at each render.
 * @param {Target | undefined} target
 */
function useStableTarget(target) {
  const conversation = target?.conversation;
  const to = conversation === undefined ? target?.to : undefined;
  const thread_seq = target?.thread_seq;
  return useMemo(() => {
    if (conversation !== undefined) return { conversation, thread_seq };
    return to === undefined ? undefined : { to, thread_seq };
  }, [conversation, to, thread_seq]);
}
