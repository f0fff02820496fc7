// Following a result that the server works out in the background.

import { get, pause, superseding } from "./api.js";
import { failure, fill } from "./dom.js";

/** Returns a function that asks, and asks again while the result is pending and on the page. */
export function polling(path, content, failed, draw) {
  const fresh = superseding();
  let drawn = null;
  return async function load(fields) {
    const signal = fresh();
    try {
      for (;;) {
        const answer = await get(path, fields, signal);
        const text = JSON.stringify([fields, answer]);
        if (text !== drawn) draw(answer);
        drawn = text;
        if (!answer.pending) return;
        await pause(1);
        if (signal.aborted || !content.isConnected) return;
      }
    } catch (error) {
      if (signal.aborted) return;
      drawn = null;
      fill(
        content,
        failure(failed, error, () => load(fields)),
      );
    }
  };
}
