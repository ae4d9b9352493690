// A session's events. They are read with fetch, since EventSource cannot send a token in a header.

import { mayPass, pause, request, sessionPath, withQuery } from "./api.js";

const RECONNECT = 1000;
const SILENCE = 45_000; // three of the server's heartbeats

/**
 * Yields each event once and in order, over as many connections as that takes, and "open" for
 * each of those. A hidden tab holds none, since a browser has only six for all its tabs of one
 * HTTP/1 server.
 * @param {string} session
 * @param {number} after the depth of the last turn to skip
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<[name: string, data: any]>}
 */
export async function* events(session, after, signal) {
  let last = "";
  for (; !signal.aborted; await pause(RECONNECT, signal)) {
    const connection = new AbortController();
    document.addEventListener("visibilitychange", () => document.hidden && connection.abort(), { signal: connection.signal });
    try {
      const response = await request(withQuery(sessionPath(session, "events"), { after }), {
        headers: last ? { "Last-Event-ID": last } : {},
        signal: AbortSignal.any([signal, connection.signal]),
      });
      yield ["open", {}];
      for await (const { id, event, data } of parse(response, () => connection.abort())) {
        last = id;
        yield [event, JSON.parse(data)];
        if (document.hidden && event === "state") break;
      }
    } catch (error) {
      if (!signal.aborted && !connection.signal.aborted && !mayPass(error)) throw error;
    } finally {
      connection.abort();
    }
  }
}

/**
 * Yields the fields of each whole event, until the stream ends or breaks.
 * @param {Response} response
 * @param {() => void} onSilence
 * @returns {AsyncGenerator<Record<string, string>>}
 */
async function* parse(response, onSilence) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; reader; ) {
    const timer = setTimeout(onSilence, SILENCE);
    const chunk = await reader.read().catch(() => undefined);
    clearTimeout(timer);
    if (!chunk || chunk.done) return;
    const texts = (rest + chunk.value).split("\n\n");
    rest = texts.pop() ?? "";
    for (const text of texts) {
      const fields = Object.fromEntries(text.split("\n").map((line) => [line.split(":", 1)[0], line.slice(line.indexOf(":") + 2)]));
      if (fields.event) yield fields;
    }
  }
}
