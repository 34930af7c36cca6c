// Two copies side by side, at full size or fitted. They scroll together.

import { urlOf } from "../core/api.js";
import { button, el, fill, options, setStyle } from "../core/dom.js";
import { on } from "../core/events.js";
import { bytes, dimensions, fullPath } from "../core/format.js";

const IN_EVERY_BROWSER = /^image\/(jpeg|png|gif|webp|avif|bmp)$/;
const LARGEST_PREVIEW = 2048;

const longSide = ({ width, height }) => Math.max(width, height);

function pane(name) {
  const select = el("select", { "aria-label": `The ${name} picture`, onchange: draw });
  const caption = el("p", { class: "quiet" });
  const frame = el("div", { class: "pane", tabindex: 0, role: "group", "aria-label": `The ${name} picture’s view` });
  return { select, caption, frame, node: el("div", { class: "stack" }, select, frame, caption) };
}

const panes = [pane("left"), pane("right")];
const fitted = button("Fit to the window", () => fit(!isFitted()));
const isFitted = () => fitted.getAttribute("aria-pressed") === "true";
const dialog = el(
  "dialog",
  { class: "card comparing", "aria-labelledby": "comparing-title" },
  el(
    "div",
    { class: "row apart" },
    el("h2", { id: "comparing-title" }, "Compare"),
    el("div", { class: "row" }, fitted, button("Close", () => dialog.close())),
  ),
  el("div", { class: "panes" }, panes.map(({ node }) => node)),
);
document.body.append(dialog);

let images = [];

function fit(value) {
  fitted.setAttribute("aria-pressed", value);
  dialog.classList.toggle("fitted", value);
}

/** The smaller is drawn as large as the other, so that the same place lies at the same spot. */
function draw() {
  const pair = panes.map(({ select }) => images[select.value]);
  const side = Math.max(...pair.map(longSide));
  panes.forEach(({ frame, caption }, at) => {
    const image = pair[at];
    const isWhole = IN_EVERY_BROWSER.test(image.media_type);
    const src = isWhole ? image.file_url : urlOf({ path: `/images/${image.id}/thumbnail`, query: { size: LARGEST_PREVIEW } });
    const onerror = () => fill(frame, el("p", { class: "absent" }, "The file cannot be read now."));
    const picture = el("img", { src, alt: fullPath(image), draggable: "false", onerror });
    const scale = side / longSide(image);
    setStyle(picture, { width: `${image.width * scale}px`, height: `${image.height * scale}px` });
    const { scrollLeft, scrollTop } = frame;
    fill(frame, picture);
    frame.scrollTo(scrollLeft, scrollTop);
    caption.textContent = [
      `${dimensions(image)} · ${bytes(image.size)}`,
      scale > 1 && "enlarged to match",
      !isWhole && `a preview of at most ${LARGEST_PREVIEW} pixels, since browsers cannot show this format`,
    ]
      .filter(Boolean)
      .join(" · ");
  });
}

export function compare(group, keeper) {
  images = group;
  const names = images.map((image, at) => [String(at), fullPath(image)]);
  const first = images.indexOf(keeper);
  options(panes[0].select, names, String(first));
  options(panes[1].select, names, first ? "0" : "1");
  fit(false);
  draw();
  dialog.showModal();
  const { frame } = panes[0];
  frame.scrollTo((frame.scrollWidth - frame.clientWidth) / 2, (frame.scrollHeight - frame.clientHeight) / 2);
}

// A pane that has only followed the other must not lead it back, where their pictures differ in shape.
let follower = null;
panes.forEach(({ frame }, at) => {
  frame.addEventListener("scroll", () => {
    if (follower === frame) return void (follower = null);
    const other = panes[1 - at].frame;
    const before = [other.scrollLeft, other.scrollTop].join();
    other.scrollTo(frame.scrollLeft, frame.scrollTop);
    if (before !== [other.scrollLeft, other.scrollTop].join()) follower = other;
  });
  frame.addEventListener("pointermove", (event) => {
    if (event.pointerType === "mouse" && event.buttons === 1 && event.target !== frame) {
      frame.scrollBy(-event.movementX, -event.movementY);
    }
  });
});
dialog.addEventListener("close", () => panes.forEach(({ frame }) => fill(frame)));
on("navigate", () => dialog.close());
