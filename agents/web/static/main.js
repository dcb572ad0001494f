// The address says what is on show, so a reload keeps it: #game/KEY or #record/NUMBER/STEP.

import { byId, drawAdvice, drawScene, showError, withCards } from "./draw.js";
import { setUpLobby } from "./lobby.js";
import { Picker } from "./picker.js";

// The pause before an agent's move, in milliseconds.
const PACE = Number(new URLSearchParams(location.search).get("pace") ?? 900);
const CONTROLS = ["back", "step", "pause", "forward", "hint", "save"];
const STALE = 409;

let latest = 0; // Counts requests for scenes, so that an overtaken answer is dropped.
let picker = null;
let timer = null;
let isPaused = false;

const address = () => location.hash.slice(1).split("/");
const adviser = () => `adviser=${encodeURIComponent(byId("adviser").value)}`;

async function request(path, method = "GET", body = undefined) {
  const headers = { "Content-Type": "application/json" };
  const response = await fetch(`api/${path}`, { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw new Error("The server does not answer. Reload the page once it is back.");
  });
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error ?? "Not found."), { status: response.status });
  return answer;
}

/** Stop taking input, fetch a scene, and hand it to `present`. */
async function load(present, ...asked) {
  const ticket = ++latest;
  clearTimeout(timer);
  picker = null;
  document.body.ariaBusy = true;
  try {
    const scene = await request(...asked);
    if (ticket !== latest) return;
    showError(null);
    drawScene(scene);
    drawAdvice(scene.advice, scene.played);
    byId("choices").replaceChildren();
    present(scene);
  } catch (error) {
    if (ticket !== latest) return;
    if (error.status === STALE) return route();
    showError(error.message);
  }
  document.body.ariaBusy = false;
}

function showControls(prompt, ...shown) {
  byId("prompt").replaceChildren(...withCards(prompt));
  CONTROLS.forEach((id) => (byId(id).hidden = !shown.includes(id)));
}

function presentGame(scene) {
  const game = `games/${address()[1]}`;
  const take = (move) => load(presentGame, `${game}/turns`, "POST", { turn: scene.turn, move });
  byId("hint").onclick = async () => {
    const ticket = latest;
    const advice = await request(`${game}/hint?${adviser()}`).catch((error) => showError(error.message));
    if (ticket === latest) drawAdvice(advice);
  };
  if (scene.is_over) {
    byId("save").href = `api/${game}/record`;
    showControls(scene.commentary.at(-1), "save");
  } else if (scene.moves.length) {
    showControls("", "hint");
    picker = new Picker(scene, (move) => picker && take(move.text));
  } else {
    const isWatching = scene.person === null;
    const mover = scene.seats.find((seat) => seat.is_to_move).name;
    showControls(`${mover} is to move.`, ...(isWatching ? ["pause", "forward", "hint"] : []));
    byId("forward").onclick = () => take(null);
    byId("pause").textContent = isPaused ? "Play on" : "Pause";
    if (!(isWatching && isPaused)) timer = setTimeout(() => take(null), PACE);
  }
}

function presentRecord(scene) {
  const goTo = (step) => {
    history.replaceState(null, "", `#record/${address()[1]}/${Math.min(Math.max(step, 0), scene.steps)}`);
    route();
  };
  const next = scene.played ? `Next: ${scene.played}` : scene.commentary.at(-1);
  showControls(`${scene.step} of ${scene.steps} moves made. ${next}`, "back", "step", "forward");
  Object.assign(byId("step"), { max: scene.steps, value: scene.step });
  byId("step").onchange = () => goTo(Number(byId("step").value));
  byId("back").onclick = () => goTo(Number(address()[2]) - 1);
  byId("forward").onclick = () => goTo(Number(address()[2]) + 1);
}

function route() {
  const [kind, key, step] = address();
  if (kind === "game") load(presentGame, `games/${key}`);
  else if (kind === "record") load(presentRecord, `records/${key}/${step}?${adviser()}`);
  else byId("lobby").showModal();
}

async function deal(wish) {
  const [kind, old] = address();
  try {
    location.hash = `game/${(await request("games", "POST", wish)).game}`;
    if (kind === "game") await request(`games/${old}`, "DELETE");
  } catch (error) {
    showError(error.message);
  }
}

document.onkeydown = (event) => {
  const isTyping = byId("lobby").open || event.target.matches("select, input");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const button = byId({ h: "hint", H: "hint", ArrowLeft: "back", ArrowRight: "forward" }[event.key]);
  if (button && !button.hidden) button.click();
  else if (event.key === "Escape") picker?.reset();
  else if (/^[0-9]$/.test(event.key) && !event.repeat) picker?.press(Number(event.key) || 10);
};
byId("pause").onclick = () => {
  isPaused = !isPaused;
  route();
};
byId("adviser").onchange = route;
window.onhashchange = route;

setUpLobby(await request("lobby"), { onDeal: deal, onReview: (number) => (location.hash = `record/${number}/0`) });
route();
