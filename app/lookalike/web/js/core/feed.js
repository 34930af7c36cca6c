// Lists that go on as you scroll, and that follow changes on the server.

import { whenFollowing } from "./catalog.js";
import { button, el, fill, focusNear, notice } from "./dom.js";
import { paced } from "./events.js";

const MAX_PAGE = 1000;
const NEAR_TOP = 300; // pixels
const IN_USE_MS = 1500; // after the pointer or a key last moved in the list

const TITLES = {
  unreachable: "No answer from the server",
  busy: "The server is busy",
  unreadable_image: "That picture cannot be read",
  file_unavailable: "That picture’s file cannot be read",
  method_unavailable: "This collection cannot be searched that way yet",
  limit_exceeded: "That is too large",
  not_found: "Not found",
  upload_lost: "Choose the picture again",
};

/** The notice for a request that failed. */
export function failure(error, ...actions) {
  const title = TITLES[error.code] ?? "That did not work";
  if (error.code !== "invalid_request") return notice("alert", title, error.message, actions);
  const text = "Part of this search cannot be used. If it came from a link, the link may be incomplete.";
  const drawn = notice("alert", title, text, actions);
  drawn.append(el("details", { class: "quiet" }, el("summary", {}, "What the server said"), error.detail));
  return drawn;
}

const keyOf = (item) => item.id ?? JSON.stringify(item);

/**
 * The pages of one request. `fetchPage(offset, signal, limit)` gives `{items, next, reply}`, and a `version`
 * if only pages of the same version join up. `recheck(items, signal)` marks a ranking, which is not
 * reordered under its reader: it gives those of the items that still belong in the list, as they are now.
 */
export class Feed {
  items = [];
  next = 0; // null after the last page
  reply = null;
  version = undefined;
  newer = null; // a later state of the list, which is on offer
  scroll = 0;

  constructor(fetchPage, recheck = null) {
    Object.assign(this, { fetchPage, recheck });
  }

  /** Reads at least `wanted` items from the start. */
  async readAgain(wanted, signal) {
    const items = new Map();
    let page = { next: 0 };
    do {
      page = await this.fetchPage(page.next, signal, Math.min(wanted - items.size, MAX_PAGE));
      for (const item of page.items) items.set(keyOf(item), item);
    } while (page.next !== null && items.size < wanted);
    return { ...page, items: [...items.values()] };
  }
}

/** Draws one feed at a time. A reply for any but the latest is dropped. */
export class FeedView {
  feed = null;
  #drawn = null;
  #elements = new Map(); // by the JSON of their items
  #request = null;
  #pending = null;
  #usedAt = -Infinity;

  /** `draw(item, feed)` makes an element, `empty(feed)` a notice, `failed(error)` the ways out of an error. */
  constructor({ list, foot, draw, empty, failed = () => [], waiting, onDrawn = () => {}, page = 48 }) {
    Object.assign(this, { list, foot, draw, empty, failed, waiting, onDrawn, page });
    this.nearEnd = new IntersectionObserver((entries) => entries.at(-1).isIntersecting && this.more(), {
      rootMargin: "900px",
    });
    for (const name of ["pointermove", "keydown"])
      list.addEventListener(name, () => (this.#usedAt = performance.now()));
    addEventListener("scroll", () => this.#drawn && (this.#drawn.scroll = scrollY));
  }

  /** The old items stay, dimmed, until the new ones come. */
  show(feed) {
    this.leave();
    this.feed = feed;
    if (feed.reply) return this.redraw();
    this.list.setAttribute("aria-busy", "true");
    this.more();
  }

  leave() {
    this.#request?.abort();
    this.#request = this.#drawn = this.feed = null;
    this.nearEnd.disconnect();
  }

  /** Draws every item anew, and returns to the feed's place. */
  redraw() {
    this.#elements.clear();
    this.#drawn = this.feed;
    this.#update();
    scrollTo(0, this.feed.scroll);
  }

  more() {
    const { feed } = this;
    if (!feed || feed.next === null || feed.newer || this.#request) return;
    const isBlank = !this.list.children.length;
    fill(this.foot, (isBlank || feed.reply) && el("p", { class: "waiting quiet" }, this.waiting));
    this.#load(async (signal) => {
      await whenFollowing();
      const page = await feed.fetchPage(feed.next, signal, this.page);
      if (feed.reply && page.version !== feed.version) return this.#catchUp(feed, this.page, signal);
      const had = new Set(feed.items.map(keyOf));
      return { ...page, items: [...feed.items, ...page.items.filter((item) => !had.has(keyOf(item)))] };
    });
  }

  /** Reads the list again, in place. */
  refresh = paced(async () => {
    while (this.#request) await this.#pending;
    const { feed } = this;
    if (feed) await this.#load((signal) => this.#catchUp(feed, 0, signal));
  });

  /** Shows the newer ranking, if one is on offer. */
  acceptNewer() {
    const { feed } = this;
    if (!feed?.newer) return;
    this.#request?.abort();
    this.#request = null;
    Object.assign(feed, feed.newer, { newer: null, scroll: 0 });
    this.redraw();
    this.refresh();
  }

  async #catchUp(feed, extra, signal) {
    const fresh = await feed.readAgain(Math.max(feed.items.length + extra, this.page), signal);
    const isInUse =
      scrollY > NEAR_TOP ||
      document.querySelector("dialog[open]") ||
      performance.now() - this.#usedAt < IN_USE_MS;
    const begins = (items) => items.every((item, at) => item.id === fresh.items[at]?.id);
    if (!feed.recheck || !isInUse || begins(feed.items)) return { ...fresh, newer: null };
    const kept = await feed.recheck(feed.items, signal);
    return begins(kept) ? { ...fresh, newer: null } : { items: kept, newer: fresh };
  }

  /** `read(signal)` gives the changes to the feed. */
  #load(read) {
    const { feed } = this;
    const { signal } = (this.#request = new AbortController());
    return (this.#pending = read(signal).then(
      (changes) => {
        if (signal.aborted) return;
        this.#request = null;
        Object.assign(feed, changes);
        if (this.#drawn === feed) this.#update();
        else this.redraw();
      },
      (error) => signal.aborted || this.#fail(error),
    ));
  }

  /** An unchanged item keeps its element, and so its focus and a click that has begun on it. */
  #update() {
    const { feed, list } = this;
    const focusedAt = [...list.children].findIndex((child) => child.contains(document.activeElement));
    const old = this.#elements;
    this.#elements = new Map(
      feed.items.map((item) => {
        const json = JSON.stringify(item);
        return [json, old.get(json) ?? this.draw(item, feed)];
      }),
    );
    const wanted = new Set(this.#elements.values());
    for (const child of [...list.children]) if (!wanted.has(child)) child.remove();
    let place = list.firstElementChild;
    for (const element of wanted) {
      if (element === place) place = place.nextElementSibling;
      else list.insertBefore(element, place);
    }
    list.removeAttribute("aria-busy");
    if (focusedAt >= 0 && !list.contains(document.activeElement))
      focusNear(list.children[old.size ? Math.min(focusedAt, wanted.size - 1) : 0] ?? list);

    if (feed.newer) this.#offer.isConnected || fill(this.foot, this.#offer);
    else fill(this.foot, !feed.items.length && this.empty(feed));
    this.onDrawn(feed);
    this.nearEnd.disconnect(); // observing afresh reports an end that is still in sight
    this.nearEnd.observe(this.foot);
  }

  #offer = el(
    "p",
    { class: "offer", role: "status" },
    "The collection has changed.",
    button("Show the new results", () => this.acceptNewer(), { class: "button primary" }),
  );

  #fail(error) {
    const { feed } = this;
    this.#request = null;
    this.nearEnd.disconnect();
    this.list.removeAttribute("aria-busy");
    // What was asked about has gone, or nothing came yet: the items on show answer something else.
    if (!feed.reply || !error.isRetryable) {
      Object.assign(feed, { items: [], next: 0, reply: null, newer: null });
      fill(this.list);
    }
    const again = () => (feed.next === null ? this.refresh() : this.more());
    const retry = error.isRetryable && button("Try again", again, { class: "button primary" });
    fill(this.foot, failure(error, retry, this.failed(error)));
    this.onDrawn(feed);
  }
}
