// An agent's ranking of the moves: as a hint, and beside the move just played.

import { byId, element, row, withCards, write } from "./elements.js";
import { previewing } from "./felt.js";
import { newestOnly, query, request } from "./server.js";

export const figure = (value) => value?.toFixed(3) ?? "not searched";

/** A place for one ranking. It never shows the figures of an earlier question. */
class Panel {
  constructor(id) {
    this.box = byId(id);
    this.begin = newestOnly();
  }

  clear() {
    this.begin();
    this.box.replaceChildren();
  }

  async ask(name, path, draw) {
    const isNewest = this.begin();
    this.box.replaceChildren(element("p", { className: "waiting" }, `Asking ${name}…`));
    const failure = (error) => [element("p", { className: "error", role: "alert" }, error.message)];
    const content = await request(path, "GET", undefined, isNewest.signal).then(draw, failure);
    if (isNewest()) this.box.replaceChildren(...content);
  }
}

const [hint, own, advised] = ["advice", "own-ranking", "advised-ranking"].map((id) => new Panel(id));

/** `played` is the move that was made, if it is behind the scene on show. */
function rankingElements(title, { ranking, unit, meaning, unlisted, is_exact }, played) {
  const best = ranking[0].estimate;
  const isMixed = "probability" in ranking[0];
  const rows = ranking.map((move) => {
    const loss = move.estimate === null ? "" : `, loss ${figure(best - move.estimate)}`;
    const mark = move.text === played ? element("em", {}, ` played${loss}`) : "";
    const made = row("td", [...withCards(move.text), mark], figure(move.estimate), ...(isMixed ? [figure(move.probability)] : []));
    return played ? made : previewing(made, move);
  });
  const rest = unlisted ? `${unlisted} more ${unlisted > 1 ? "moves rank" : "move ranks"} lower. ` : "";
  const heading = is_exact ? `${unit} (exact)` : unit;
  return [element("table", {}, row("th", title, heading, ...(isMixed ? ["probability"] : [])), ...rows), element("small", {}, rest + meaning)];
}

export function clearHint() {
  hint.clear();
  byId("hint").textContent = "Hint";
}

export function toggleHint(source, step, adviser) {
  if (hint.box.hasChildNodes()) return clearHint();
  byId("hint").textContent = "Hide hint";
  hint.ask(adviser, `${source}/rankings/${step}${query({ adviser })}`, (answer) => rankingElements(`Hint from ${adviser}`, answer));
}

/** Cancel every question that is still open. */
export const clearRankings = () => [own, advised].forEach((panel) => panel.clear());

/** While a person plays, the scene has the hand of their own moves only, so only those are ranked. */
export function showLastMove(source, scene, adviser) {
  const { last, step, seats } = scene;
  clearRankings();
  const isPlaying = scene.is_in_play && scene.person !== null && step === scene.steps;
  byId("last-move").hidden = !last?.hand || isPlaying;
  if (byId("last-move").hidden) return;
  const { name } = seats[last.seat];
  const path = `${source}/rankings/${step - 1}`;
  write(byId("last-move").querySelector("h2"), `Move ${step}. ${name}: ${last.text}`);
  write(byId("last-move").querySelector("p"), `The hand was ${last.hand.join(" ")}, and the table ${last.table.join(" ") || "empty"}.`);
  byId("doubt").textContent = last.doubt;
  const askMover = () => own.ask(name, path, (answer) => rankingElements(`${name}'s own ranking`, answer, last.text));
  if (last.gives_figures) askMover();
  else if (last.questions) own.box.append(element("button", { onclick: askMover }, `Ask ${name} again, up to ${last.questions} times`));
  advised.ask(adviser, path + query({ adviser }), (answer) =>
    answer.is_own ? [] : rankingElements(`Ranking by ${adviser}`, answer, last.text),
  );
}
