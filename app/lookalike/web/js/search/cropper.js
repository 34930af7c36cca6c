// Drawing, moving and resizing a crop, by mouse, touch or keyboard. All lengths are fractions of the picture.

import { el, placed, setStyle } from "../core/dom.js";

const SMALLEST = 0.04;
const STEP = 0.02;
const PAUSE_MS = 250;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const CORNERS = [
  [0, 0],
  [1, 0],
  [0, 1],
  [1, 1],
];

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

const between = (a, b) => ({
  x: Math.min(a.x, b.x),
  y: Math.min(a.y, b.y),
  width: Math.abs(a.x - b.x),
  height: Math.abs(a.y - b.y),
});

const moved = (crop, dx, dy) => ({
  ...crop,
  x: clamp(crop.x + dx, 0, 1 - crop.width),
  y: clamp(crop.y + dy, 0, 1 - crop.height),
});

const resized = (crop, dx, dy) => ({
  ...crop,
  width: clamp(crop.width + dx, SMALLEST, 1 - crop.x),
  height: clamp(crop.height + dy, SMALLEST, 1 - crop.y),
});

export class Cropper {
  #crop = null;
  #pause = null;

  /** `commit(crop, how)` is called when a gesture ends. */
  constructor(commit) {
    this.commit = commit;
    this.marks = el("div", { class: "clip" });
    this.shade = el("div", { class: "shade" });
    this.box = el(
      "div",
      {
        class: "crop",
        tabindex: 0,
        role: "application",
        "aria-label": "Crop. Arrow keys move it, with Shift they resize it, and Delete removes it",
        onkeydown: (event) => this.#press(event),
      },
      CORNERS.map((corner) => el("span", { "data-corner": corner.join("") })),
    );
    this.frame = el("div", { class: "cropper", onpointerdown: (event) => this.#drag(event) });
  }

  /** `picture` has loaded. */
  around(picture) {
    setStyle(this.frame, { "--ratio": picture.naturalWidth / picture.naturalHeight });
    this.marks.replaceChildren();
    this.frame.replaceChildren(picture, this.marks, el("div", { class: "clip" }, this.shade), this.box);
    return this.frame;
  }

  /** Lays an element over the whole picture. */
  mark(element) {
    this.marks.replaceChildren(element);
  }

  show(crop) {
    clearTimeout(this.#pause);
    this.#crop = crop;
    for (const part of [this.box, this.shade]) {
      part.hidden = !crop;
      if (crop) setStyle(part, placed(crop));
    }
  }

  focus() {
    this.box.focus();
  }

  #pointAt({ clientX, clientY }) {
    const { left, top, width, height } = this.frame.getBoundingClientRect();
    return { x: clamp((clientX - left) / width, 0, 1), y: clamp((clientY - top) / height, 0, 1) };
  }

  /** What the crop becomes as the pointer, pressed on `target` at `start`, reaches a point. */
  #gesture(target, start) {
    const crop = this.#crop;
    if (target === this.box) return (point) => moved(crop, point.x - start.x, point.y - start.y);
    if (!target.dataset.corner) return (point) => between(start, point);
    const [right, bottom] = [...target.dataset.corner].map(Number);
    const opposite = { x: crop.x + (1 - right) * crop.width, y: crop.y + (1 - bottom) * crop.height };
    return (point) => between(opposite, point);
  }

  #drag(down) {
    if (down.button !== 0 || !down.isPrimary) return;
    const before = this.#crop;
    const cropAt = this.#gesture(down.target, this.#pointAt(down));
    const dragging = new AbortController();
    const listen = (name, listener) =>
      this.frame.addEventListener(name, listener, { signal: dragging.signal });
    const end = ({ type }) => {
      dragging.abort();
      const crop = this.#crop;
      const isMeant =
        type === "pointerup" && crop !== before && Math.min(crop.width, crop.height) >= SMALLEST;
      if (isMeant) this.commit(crop);
      else this.show(before);
    };
    this.frame.setPointerCapture(down.pointerId);
    listen("pointermove", (move) => this.show(cropAt(this.#pointAt(move))));
    listen("pointerup", end);
    listen("pointercancel", end);
  }

  #press(event) {
    if (["Delete", "Backspace", "Escape"].includes(event.key)) return this.commit(null);
    if (!ARROWS[event.key] || event.altKey || event.metaKey) return;
    event.preventDefault();
    const [dx, dy] = ARROWS[event.key].map((sign) => sign * STEP);
    this.show((event.shiftKey ? resized : moved)(this.#crop, dx, dy));
    this.#pause = setTimeout(() => this.commit(this.#crop, { replace: true }), PAUSE_MS);
  }
}
