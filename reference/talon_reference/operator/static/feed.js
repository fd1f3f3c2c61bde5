import { h, notice } from "./dom.js";

const STALE_AFTER_MS = 4000;

// Something that is read again and again, one request at a time. A failure keeps the last answer.
export class Feed {
  data = null;
  loadedAt = null;
  // Why `data` may be out of date, or null.
  trouble = null;
  #request = null;
  #load;
  #changed;

  constructor(load, changed) {
    this.#load = load;
    this.#changed = changed;
  }

  async refresh() {
    if (this.#request) return;
    const request = (this.#request = new AbortController());
    const report = (changes) => {
      if (request.signal.aborted) return;
      Object.assign(this, changes);
      this.#changed();
    };
    const slow = setTimeout(() => report({ trouble: "the server does not answer" }), STALE_AFTER_MS);
    const changes = await this.#load(request.signal).then(
      (data) => ({ data, loadedAt: new Date(), trouble: null }),
      // What the caller may no longer see does not stay.
      (error) => ({ trouble: error.message, ...([403, 404].includes(error.status) && { data: null }) }),
    );
    clearTimeout(slow);
    if (this.#request === request) this.#request = null;
    report(changes);
  }

  // Drops the request that is under way, whose answer would be out of date.
  stop() {
    this.#request?.abort();
    this.#request = null;
  }

  restart() {
    this.stop();
    return this.refresh();
  }

  get isStale() {
    return Boolean(this.trouble && this.data);
  }

  // Whether `error` is that of a request with no answer, and the server has answered since.
  hasOutlived(error) {
    return this.loadedAt > error.lostAt;
  }

  // Ends a sentence that says that something failed, and speaks of an outage only while that lasts.
  cause(error) {
    return this.hasOutlived(error) ? ". The server answers again." : `: ${error.message}`;
  }

  // What to say above the data, if anything. `failure` begins the sentence when there is no data.
  notice(loading, failure) {
    if (this.isStale) {
      const text = `: ${this.trouble}. This is how it stood at ${this.loadedAt.toLocaleTimeString()}.`;
      return h("p", { role: "status", class: "talon-warning" }, h("strong", {}, "Stale"), text);
    }
    if (this.trouble) return notice(`${failure}: ${this.trouble}`, "alert");
    return this.data ? null : notice(loading);
  }
}
