// The dialog that lists the games of the server's files.

import { byId, element, options, row } from "./elements.js";
import { figure } from "./rankings.js";
import { newestOnly, query, request } from "./server.js";

const UNFILTERED = { first: 0, entrant: "", opponent: "", result: "", deck: "", by_loss: "" };
const REFUSED = 400;

/** `open` is given the numbers of a file, a game and perhaps a move. Return the function that shows the dialog. */
export function setUpLibrary(files, open) {
  const controls = byId("filter").elements;
  const begin = newestOnly();
  const kept = JSON.parse(sessionStorage.getItem("records"));
  let wish = files.includes(kept?.file) ? kept : { ...UNFILTERED, file: files[0] };
  controls.file.append(...options(files));

  function refill(name, choices) {
    controls[name].replaceChildren(new Option("any", ""), ...options(choices));
    controls[name].value = wish[name];
  }

  function gameRow({ number, deck, sides }) {
    const told = sides.map(({ entrant, result, points, loss }) =>
      element("div", {}, element("b", {}, entrant), ` ${result}, points: ${points}${loss === null ? "" : `, loss: ${figure(loss)}`}`),
    );
    return row("td", element("button", { onclick: () => open(files.indexOf(wish.file), number) }, `Game ${number}`), deck ?? "", told);
  }

  async function list(change, notice = "") {
    const isNewest = begin();
    wish = { ...wish, ...change };
    const { file, ...filter } = wish;
    sessionStorage.setItem("records", JSON.stringify(wish));
    ["file", "deck", "by_loss"].forEach((name) => (controls[name].value = wish[name]));
    byId("found").textContent = "Reading the file…";
    byId("games").replaceChildren();
    const found = await request(`files/${files.indexOf(file)}${query(filter)}`).catch((error) => ({ error }));
    if (!isNewest()) return;
    // The file may have been made again, with other entrants or fewer games.
    const isOutdated = found.error?.status === REFUSED && Boolean(wish.entrant || wish.opponent || wish.by_loss);
    if (isOutdated) return list(UNFILTERED, `The filters were cleared: ${found.error.message} `);
    if (wish.first && wish.first >= found.total) return list({ first: 0 });
    show(found, notice);
  }

  function show({ error, games = [], total = 0, page, entrants, results, has_decks, reviewer, reviewed, review_fault }, notice) {
    const { first } = wish;
    const range = `Showing ${(first + 1).toLocaleString()} to ${(first + games.length).toLocaleString()} of ${total.toLocaleString()}.`;
    const scope = wish.by_loss ? `, and only the file's first ${reviewed?.toLocaleString()} games, which it reviewed, are listed` : "";
    const advice = review_fault ? ` The review is left out: ${review_fault}.` : " To sort by loss, run osprey review on the file as it is now.";
    const opinion = reviewer ? ` Losses are the opinion of ${reviewer} after one search of each move${scope}.` : advice;
    byId("found").textContent = error?.message ?? notice + (total ? range + opinion : "No game fits.");
    Object.assign(byId("earlier"), { disabled: !first, onclick: () => list({ first: first - page }) });
    Object.assign(byId("later"), { disabled: first + games.length >= total, onclick: () => list({ first: first + page }) });
    if (error) return;
    const pages = Math.max(Math.ceil(total / page), 1);
    const turn = ({ target }) => target.reportValidity() && list({ first: (target.value - 1) * page });
    Object.assign(byId("page"), { max: pages, value: first / page + 1, required: true, onchange: turn });
    refill("entrant", entrants);
    refill("opponent", entrants);
    refill("result", results);
    controls.deck.parentElement.hidden = !has_decks && !wish.deck;
    controls.by_loss.parentElement.hidden = !reviewer;
    byId("games").replaceChildren(row("th", "", has_decks ? "Deck" : "", "Entrants and result"), ...games.map(gameRow));
  }

  byId("go-to").onsubmit = (event) => {
    const { game, move } = event.target.elements;
    const [file, number, step] = [files.indexOf(wish.file), game.valueAsNumber, move.valueAsNumber || 0];
    event.preventDefault();
    // The game is fetched first, so that the dialog can say if there is no such game or move.
    const refuse = (message) => (byId("found").textContent = message);
    request(`files/${file}/${number}/scenes/0`).then(
      ({ steps }) => (step > steps ? refuse(`Game ${number} has only ${steps} moves.`) : open(file, number, step)),
      (error) => refuse(`Game ${number} cannot be opened: ${error.message}`),
    );
  };
  byId("filter").onsubmit = (event) => event.preventDefault();
  byId("filter").oninput = ({ target }) => list({ ...(target === controls.file && UNFILTERED), first: 0, [target.name]: target.value });
  return () => {
    list({});
    byId("library").showModal();
  };
}
