// Lists that go on as you scroll.

import { button, el, fill, notice } from "./dom.js";

const TITLES = {
  unreachable: "No answer from the server",
  busy: "The server is busy",
  unreadable_image: "That picture cannot be read",
  limit_exceeded: "That is too large",
  not_found: "Not found",
  upload_lost: "Choose the picture again",
};

/** The pages of one question. `fetchPage(offset, signal)` gives `{items, next, reply}`. */
export class Feed {
  items = [];
  next = 0; // null after the last page
  reply = null;
  scroll = 0;

  constructor(fetchPage) {
    this.fetchPage = fetchPage;
  }
}

/** Draws one feed at a time. A reply for any but the latest is dropped. */
export class FeedView {
  feed = null;
  #drawn = null;
  #request = null;

  /** `draw(item, feed)` makes an element, `empty(feed)` a notice, `failed(error)` the ways out of an error. */
  constructor({ list, foot, draw, empty, failed = () => [], waiting, onDrawn }) {
    Object.assign(this, { list, foot, draw, empty, failed, waiting, onDrawn });
    this.nearEnd = new IntersectionObserver((entries) => entries.at(-1).isIntersecting && this.more(), {
      rootMargin: "900px",
    });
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

  redraw() {
    const { feed } = this;
    fill(
      this.list,
      feed.items.map((item) => this.draw(item, feed)),
    );
    this.#drawn = feed;
    this.#settle();
    scrollTo(0, feed.scroll);
  }

  async more() {
    const { feed } = this;
    if (!feed || feed.next === null || this.#request) return;
    const { signal } = (this.#request = new AbortController());
    const isBlank = !this.list.children.length;
    fill(this.foot, (isBlank || feed.reply) && el("p", { class: "waiting quiet" }, this.waiting));
    let page;
    try {
      page = await feed.fetchPage(feed.next, signal);
    } catch (error) {
      if (!signal.aborted) this.#fail(error);
      return;
    }
    if (signal.aborted) return;
    this.#request = null;
    feed.items.push(...page.items);
    Object.assign(feed, { next: page.next, reply: page.reply });
    if (this.#drawn !== feed) return this.redraw();
    this.list.append(...page.items.map((item) => this.draw(item, feed)));
    this.#settle();
  }

  #settle() {
    this.list.removeAttribute("aria-busy");
    fill(this.foot, !this.feed.items.length && this.empty(this.feed));
    this.onDrawn(this.feed);
    this.nearEnd.disconnect(); // observing afresh reports an end that is still in sight
    this.nearEnd.observe(this.foot);
  }

  #fail(error) {
    this.#request = null;
    this.nearEnd.disconnect();
    this.list.removeAttribute("aria-busy");
    if (!this.feed.reply) this.list.replaceChildren();
    const mayPass = !error.status || error.status >= 500;
    const retry = mayPass && button("Try again", () => this.more(), { class: "button primary" });
    fill(
      this.foot,
      notice("alert", TITLES[error.code] ?? "That did not work", error.message, retry, this.failed(error)),
    );
    this.onDrawn(this.feed);
  }
}
