// Says so when a request waits for the server to compile.

import { byId } from "./elements.js";

const PATIENCE = 600; // Milliseconds.
let pending = 0;
let timer = null;

async function look() {
  const progress = await fetch("api/compiling").then((response) => response.json()).catch(() => null);
  const notice = byId("compiling");
  notice.hidePopover(); // Showing it again puts it above any dialog.
  if (pending && progress?.total) {
    notice.textContent = `Osprey is compiling, which it does only once: ${progress.done} of ${progress.total} kernels.`;
    notice.showPopover();
  }
  timer = pending ? setTimeout(look, PATIENCE) : null;
}

/** Settles as the promise does. */
export function explainingTheWait(promise) {
  pending += 1;
  timer ??= setTimeout(look, PATIENCE);
  return promise.finally(() => {
    pending -= 1;
    if (!pending) byId("compiling").hidePopover();
  });
}
