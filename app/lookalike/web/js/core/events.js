// How the parts of the page hear of each other.
//
//   navigate   the URL changed; `returning` by Back or Forward
//   changed    the collection changed on the server, whoever changed it
//   catalog    the session, the collections or the methods were read again
//   jobs       the jobs were read again, or the server stopped or began to answer
//   shown      a view drew pictures: `images`, and the `reply` that they came in
//   more       somebody wants the view's next page
//   locked     the session has ended

const bus = new EventTarget();

export function on(names, listener) {
  for (const name of names.split(" ")) bus.addEventListener(name, (event) => listener(event.detail));
}

export function emit(name, detail) {
  bus.dispatchEvent(new CustomEvent(name, { detail }));
}

export const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));

/**
 * Wraps a task that events ask for again and again. Calls made while it runs lead to one more run,
 * after a rest of twice its time, so that a slow server is not kept busy by it.
 */
export function paced(task) {
  let isRunning = false;
  let isWanted = false;
  return async () => {
    isWanted = true;
    if (isRunning) return;
    isRunning = true;
    while (isWanted) {
      isWanted = false;
      const began = performance.now();
      await task().catch(reportError);
      await pause(2 * (performance.now() - began));
    }
    isRunning = false;
  };
}
