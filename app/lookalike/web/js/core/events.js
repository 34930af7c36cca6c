// How the parts of the page hear of each other.
//
//   navigate   the URL changed; `returning` by Back or Forward
//   catalog    the session, the collections or the methods were read again
//   shown      a view drew pictures: `images`, and the `reply` that they came in
//   more       somebody wants the view's next page
//   edited     an image has a new label or metadata
//   forgotten  an image is gone
//   grown      the collection may have new images
//   jobs       a job made progress
//   locked     the server wants its key

const bus = new EventTarget();

export function on(names, listener) {
  for (const name of names.split(" ")) bus.addEventListener(name, (event) => listener(event.detail));
}

export function emit(name, detail) {
  bus.dispatchEvent(new CustomEvent(name, { detail }));
}
