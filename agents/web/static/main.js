// One view for every game. The address says what is on show, so a reload keeps it: #game/KEY or
// #file/FILE/GAME, and then /STEP unless it follows a game's latest move.

import { adviser, offerAdvisers } from "./advisers.js";
import { Analysis } from "./analysis.js";
import { byId, write } from "./elements.js";
import { drawScene } from "./felt.js";
import { mayLeave, save } from "./leaving.js";
import { setUpLibrary } from "./library.js";
import { askRules, setUpLobby, showRules } from "./lobby.js";
import { Picker } from "./picker.js";
import { clearHint, clearRankings, toggleHint, showLastMove } from "./rankings.js";
import { newestOnly, request } from "./server.js";

// The pause before an agent's move, in milliseconds. A score sheet stays for several.
const PACE = Number(new URLSearchParams(location.search).get("pace") ?? 900);
const SHEET_PAUSES = 5;
const SETTLING = 700; // The felt ignores taps for this long after a score sheet opens or closes.
const STALE = 409;
const KEYS = { h: "hint", H: "hint", ArrowLeft: "back", ArrowRight: "forward" };

const analysis = new Analysis((step) => {
  goTo(step);
  scrollTo({ top: 0 }); // On a phone, the graph is below the felt.
});
const begin = newestOnly();
let shown = null; // The scene on the felt, with its `source`.
let picker = null;
let timer = null;
let settled = null;
let routed = null; // It settles once the address's scene is on show.

/** `source` is the game's path on the server. */
function address() {
  const [, name, step] = location.hash.match(/^#(game\/[\w-]+|file\/\d+\/\d+)(?:\/(\d+))?$/) ?? [];
  return { name, source: name?.replace("/", "s/"), step: step && Number(step) };
}

const recall = (what) => JSON.parse(sessionStorage.getItem(`${what} ${shown.source}`));
const remember = (what, value) => sessionStorage.setItem(`${what} ${shown.source}`, JSON.stringify(value));
const isPaused = () => recall("paused") ?? !shown.is_in_play;
const isPlayed = () => shown.is_in_play && shown.person !== null;
const hasSheet = () => !byId("sheet").hidden;
const showPause = () => (byId("pause").textContent = isPaused() ? "Play" : "Pause");
const gameInHand = () => (shown?.source === address().source ? shown : null);

function showError(message, retry) {
  byId("error").hidden = !message;
  byId("error").firstElementChild.textContent = message;
  byId("retry").onclick = retry;
}

/** Stop taking input, fetch a scene, and present it. After a failure the last one takes input again. */
async function load(...asked) {
  const [isNewest, { source }] = [begin(), address()];
  clearTimeout(timer);
  picker?.stop();
  picker = null;
  document.body.ariaBusy = true;
  const { error, ...scene } = await request(...asked).catch((error) => ({ error }));
  if (!isNewest()) return;
  if (error?.status === STALE) return route();
  showError(error?.message, route);
  if (!error) present({ ...scene, source });
  else if (shown?.source === source) setUpControls();
  else byId("controls").hidden = true;
  document.body.ariaBusy = false;
}

function showNothing() {
  begin();
  clearTimeout(timer);
  [shown, picker] = [null, null];
  clearHint();
  clearRankings();
  analysis.stop();
  document.body.ariaBusy = false;
  byId("controls").hidden = true;
  byId("lobby").showModal();
}

/** The first game takes the place of the empty page, so that Back never lands there. */
const visit = (name) => (address().source ? location.assign(`#${name}`) : location.replace(`#${name}`));

function route() {
  const { source, step } = address();
  if (!source) return showNothing();
  routed = load(step === undefined && source.startsWith("games") ? source : `${source}/scenes/${step ?? 0}`);
}

function goTo(step, isPausing = true) {
  const within = Math.min(Math.max(step, 0), shown.steps);
  const isLatest = shown.is_live && within === shown.steps;
  if (isPausing) remember("paused", true);
  history.replaceState(null, "", `#${address().name}${isLatest ? "" : `/${within}`}`);
  route();
}

const takeTurn = (move = null) => load(`${shown.source}/turns`, "POST", { turn: shown.steps, move });
const wantedStep = () => address().step ?? (shown.is_live ? shown.steps : 0);

function stepOn(isPausing) {
  if (wantedStep() < shown.steps) return goTo(wantedStep() + 1, isPausing);
  if (isPausing) remember("paused", true);
  if (shown.is_in_play && !shown.moves.length) takeTurn();
}

/** The second tap of two would land on whatever has come under the finger. */
function ignoreTaps() {
  byId("felt").ariaDisabled = true;
  clearTimeout(settled);
  settled = setTimeout(() => (byId("felt").ariaDisabled = null), SETTLING);
}

function present(scene) {
  const hadSheet = hasSheet();
  const fly = drawScene(scene, scene.source === shown?.source && scene.step === shown.step + 1);
  if (hasSheet() !== hadSheet) ignoreTaps();
  shown = scene;
  if (!scene.is_in_play && scene.step === scene.steps) remember("paused", true);
  offerAdvisers(scene, askAdviser);
  setUpControls();
  askAdviser();
  if (hasSheet() && scene.is_live && scene.step === scene.steps) byId("close-sheet").focus({ preventScroll: true });
  fly();
  schedule();
}

function askAdviser() {
  clearHint();
  showLastMove(shown.source, shown, adviser());
  analysis.show(shown.source, shown, adviser());
}

/** The game goes on by itself unless it is paused, or waits for the person. */
function schedule() {
  const isWaiting = isPlayed() ? shown.moves.length || shown.step < shown.steps || hasSheet() : isPaused();
  clearTimeout(timer);
  const goOn = () => (document.querySelector("dialog[open]") ? schedule() : stepOn(false));
  if (!isWaiting) timer = setTimeout(goOn, hasSheet() ? SHEET_PAUSES * PACE : PACE);
}

function setUpControls() {
  const { step, steps, seats, person, is_over, is_live, is_in_play } = shown;
  const mover = seats.findIndex((seat) => seat.is_to_move);
  const isAtTheEnd = step === steps && (!is_in_play || isPlayed());
  const visible = {
    controls: true,
    pause: !isPlayed() && !isAtTheEnd,
    resume: isPlayed() && step < steps,
    hint: isPlayed() || !is_over,
    save: is_live && !is_in_play,
  };
  Object.entries(visible).forEach(([id, isVisible]) => (byId(id).hidden = !isVisible));
  byId("back").disabled = step === 0;
  byId("forward").disabled = isAtTheEnd;
  showPause();
  byId("hint").disabled = isPlayed() && (mover !== person || hasSheet());
  document.body.classList.toggle("playing", isPlayed());
  Object.assign(byId("step"), { max: steps, value: step });
  byId("choices").replaceChildren();
  const count = step < steps || !is_in_play ? `${step} of ${steps} moves made. ` : "";
  write(byId("prompt"), count + (is_over ? "Game over." : `To move: ${seats[mover].name}.`));
  if (shown.moves.length && !hasSheet()) picker = new Picker(shown, (move) => picker && takeTurn(move.text));
}

async function deal(wish, isWanted) {
  if (!(await mayLeave(gameInHand())) || !isWanted()) return false;
  const { game } = await request("games", "POST", wish);
  if (isWanted()) visit(`game/${game}`);
  else await request(`games/${game}/aside`, "POST");
  return true;
}

function saveRecord() {
  showError(null);
  save(shown).catch((error) => showError(`The record was not saved. ${error.message}`, saveRecord));
}

async function openRecord(file, number, step = 0) {
  if (!(await mayLeave(gameInHand()))) return;
  ["library", "lobby"].forEach((id) => byId(id).close());
  const name = `file/${file}/${number}/${step}`;
  if (location.hash === `#${name}`) route(); // The file may have been made again.
  else visit(name);
}

function onKey(event) {
  if (!shown || document.querySelector("dialog[open]") || event.ctrlKey || event.metaKey || event.altKey) return;
  const button = byId(KEYS[event.key]);
  if (button) button.hidden || button.click();
  else if (event.key === "Escape") picker?.card ? picker.reset() : clearHint();
  else if (/^[0-9]$/.test(event.key)) event.repeat || picker?.press(Number(event.key) || 10);
  else return;
  event.preventDefault(); // Or a list that has the focus would act on the key too.
}

function setUp(lobby) {
  const showLibrary = setUpLibrary(lobby.files, openRecord);
  const clicks = {
    back: () => goTo(wantedStep() - 1),
    forward: () => stepOn(true),
    resume: () => goTo(shown.steps),
    hint: () => toggleHint(shown.source, shown.step, adviser()),
    save: saveRecord,
    pause: () => {
      remember("paused", !isPaused());
      showPause(); // The next scene waits for an agent that is thinking.
      route();
    },
    "close-sheet": () => {
      byId("sheet").hidden = true;
      ignoreTaps();
      if (shown.is_over) return goTo(1);
      setUpControls();
      schedule();
    },
    "new-game": () => byId("lobby").showModal(),
    "show-rules": async () => {
      if (!shown) await routed;
      const asked = shown ? showRules(request(`${shown.source}/rules`), shown.tradition) : askRules(lobby, lobby.rules);
      asked.catch((error) => showError(error.message, route));
    },
    "show-library": showLibrary,
    review: showLibrary,
  };
  Object.entries(clicks).forEach(([id, action]) => (byId(id).onclick = action));
  document.querySelectorAll("[data-closes]").forEach((button) => (button.onclick = () => button.closest("dialog").close()));
  byId("show-library").hidden = byId("review").hidden = lobby.files.length === 0;
  const isIgnored = (click) => byId("felt").ariaDisabled && click.detail > 0; // A key makes a click with no detail.
  byId("felt").addEventListener("click", (click) => isIgnored(click) && click.stopPropagation(), { capture: true });
  byId("step").oninput = () => goTo(byId("step").valueAsNumber);

  setUpLobby(lobby, deal);
  document.onkeydown = onKey;
  window.onhashchange = () => {
    if (address().source) byId("lobby").close();
    route();
  };
  route();
}

request("lobby").then(setUp, (error) => showError(error.message, () => location.reload()));
