// The operator API. No request waits for ever.
import API from "/js/api.js";

// A cancel may take seven seconds to kill its job.
const GIVE_UP_MS = 20_000;

// `crypto.randomUUID` is missing on a console that is served over plain HTTP.
export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

// After any other failure, the server may have done what it was asked all the same.
export const wasRefused = (error) => error.status >= 400 && error.status < 500 && error.status !== 408;

// `send` gets a signal, which aborts when time is up or when `outer` does.
async function bounded(send, outer) {
  const request = new AbortController();
  const abort = () => request.abort();
  const timer = setTimeout(abort, GIVE_UP_MS);
  outer?.addEventListener("abort", abort);
  try {
    return await send(request.signal);
  } catch (error) {
    // A gateway's errors say nothing of what the server did. A 503 is the server's own.
    if (error.status) throw [502, 504].includes(error.status) ? Object.assign(error, { lostAt: new Date() }) : error;
    const message = request.signal.aborted ? "the server does not answer" : "the server cannot be reached";
    throw Object.assign(new Error(message), { lostAt: new Date() });
  } finally {
    clearTimeout(timer);
    outer?.removeEventListener("abort", abort);
  }
}

export const runPath = (runId) => `/runs/${encodeURIComponent(runId)}`;

export const get = (path, outer) => bounded((signal) => API.requestHost(`/api/talon${path}`, { signal }), outer);

export const post = (path, body, key) =>
  bounded((signal) =>
    API.requestHost(`/api/talon${path}`, {
      method: "POST",
      headers: { "Content-Type": "application/json", "Idempotency-Key": key },
      body: JSON.stringify(body),
      signal,
    }),
  );

// A plain link would go without the console's API key.
export const download = (href) =>
  bounded(async (signal) => {
    const response = await fetch(href, { headers: await API.applyAuth({}), signal });
    if (response.ok) return response.blob();
    const { detail } = await response.json().catch(() => ({}));
    throw Object.assign(new Error(detail ?? `HTTP ${response.status}`), { status: response.status });
  });
