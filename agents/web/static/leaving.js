// Saving a game's record, and asking before a game is lost.

import { byId, element } from "./elements.js";
import { request } from "./server.js";

const savedKey = (scene) => `saved ${scene.source}`;

/** If it fails, the browser also asks before it leaves the page. */
export async function save(scene) {
  window.onbeforeunload = (event) => event.preventDefault();
  const record = await request(`${scene.source}/record`);
  const href = URL.createObjectURL(new Blob([`${JSON.stringify(record)}\n`], { type: "application/jsonl" }));
  window.onbeforeunload = null;
  const time = new Date().toLocaleString("sv").replace(/\D/g, "-");
  element("a", { href, download: `${scene.tradition}-${time}-${scene.source.slice(-4)}.jsonl` }).click();
  sessionStorage.setItem(savedKey(scene), true);
}

/** Ask before leaving a game that is unfinished, or whose record is not saved. */
export async function mayLeave(scene) {
  if (!scene?.is_live || (!scene.is_in_play && sessionStorage.getItem(savedKey(scene)))) return true;
  const dialog = byId("leaving");
  const state = scene.is_in_play ? "It is not finished." : "Its record is not saved.";
  dialog.querySelector("p").textContent = `${state} The browser's Back button returns to it for as long as the server keeps it.`;
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => (dialog.onclose = resolve));
  if (dialog.returnValue !== "leave") return false;
  window.onbeforeunload = null;
  await request(`${scene.source}/aside`, "POST").catch(() => "It has gone already.");
  return true;
}
