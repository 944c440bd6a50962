// A user has one read mark in each conversation, and one in each thread. A key names one of them.

/**
 * @param {string} conversation
 * @param {number} [threadSeq]
 */
export function markKey(conversation, threadSeq) {
  return threadSeq ? `${conversation}/${threadSeq}` : conversation;
}

/**
 * @param {string} key
 * @returns {{ conversation: string, thread_seq?: number }}
 */
export function markedBy(key) {
  const [conversation = "", thread] = key.split("/");
  return thread ? { conversation, thread_seq: Number(thread) } : { conversation };
}
