// The dialogs that set up a game and show its rules.

import { byId, element, options, withCards } from "./elements.js";
import { newestOnly, request } from "./server.js";
import { glossary, traditionOf } from "./traditions.js";

const PERSON = "";
const LABELS = { hand_size: "Cards in a hand", table_size: "Cards on the first table", sweep: "Points for a sweep", cards: "Pack" };
const NAMES_IN_ERRORS = { ...LABELS, cards: "The pack", rounds: "The number of rounds", target: "The number of points" };

const labelled = (labels) => Object.entries(labels).map(([value, label]) => new Option(label, value));

const valueOf = (control) => (control.type === "number" ? control.valueAsNumber : control.value || null);

export const askRules = (lobby, settings) => showRules(request("rules", "POST", settings), lobby.traditions[settings.variant]);

/** `asked` is the request for the rules in words. */
export async function showRules(asked, game) {
  const [sections, tradition] = [await asked, traditionOf(game)];
  const parts = Object.entries({ "Cards and names": glossary(tradition, sections), ...sections })
    .filter(([, text]) => text)
    .flatMap(([title, text]) => [element("h2", {}, title), element("p", {}, ...withCards(text, tradition))]);
  byId("rules").firstElementChild.replaceChildren(...parts);
  byId("rules").showModal();
}

/** The server starts a refusal with the setting's own name, for which the form has a label. */
function showError(error) {
  const text = error?.message.replace(/^\w+/, (word) => NAMES_IN_ERRORS[word] ?? word[0].toUpperCase() + word.slice(1));
  Object.assign(byId("setup-error"), { textContent: text, hidden: !error });
}

function setDealing(isDealing) {
  byId("setup").ariaBusy = isDealing;
  byId("deal").textContent = isDealing ? "Dealing…" : "Deal";
  [...byId("setup").elements].forEach((control) => (control.disabled = isDealing && control.id !== "cancel"));
}

/**
 * `deal` is given the form's values, and a test of whether the person still wants the game.
 * The dialog stays open, with the cause, if `deal` fails; and also if it returns false.
 */
export function setUpLobby(lobby, deal) {
  const form = byId("setup");
  const { variant, table, count, unit } = form.elements;
  const { seats: lastSeats = [], ...lastRules } = JSON.parse(sessionStorage.getItem("form")) ?? {};
  const rules = lastSeats.length && lastRules.variant in lobby.variants ? lastRules : lobby.rules;
  // The game and its length have controls of their own. Any other setting gets a plain one.
  const { variant: games, rounds, target, ...settings } = lobby.settings;
  const controls = Object.entries(settings).map(([name, { choices, min, max }]) => {
    const input = max ? { type: "number", min, max, required: true } : { placeholder: "the whole pack" };
    const control = choices ? element("select", { name }, ...labelled(choices)) : element("input", { name, ...input });
    const label = LABELS[name] ?? name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
    byId("settings").append(element("label", {}, label, control));
    return control;
  });
  variant.append(...labelled(games.choices));
  table.append(...labelled(lobby.seatings).sort((a, b) => a.value.localeCompare(b.value)));
  unit.value = rules.target ? "target" : "rounds";
  count.value = rules.target ?? rules.rounds;
  // The length follows the game and the unit, until the person types one.
  const usualLength = (game) => (unit.value === "target" ? lobby.usual_targets[game] : 1);
  let isTyped = count.valueAsNumber !== usualLength(rules.variant);
  count.oninput = () => (isTyped = count.value !== "");
  unit.onchange = () => isTyped || (count.value = usualLength(variant.value));

  const size = () => table.value.split(",").map(Number);
  const selects = []; // By seat. They outlast a change of table, and so does what is chosen in them.
  table.onchange = () => {
    const [players, teams] = size();
    const seats = Array.from({ length: players }, (_, seat) => {
      const select = (selects[seat] ??= element("select", { name: "seat" }));
      const [chosen, names] = [select.value, lobby.agents_for[variant.value]];
      select.replaceChildren(...(seat === 0 ? [new Option("You", PERSON)] : []), ...options(names));
      if (names.includes(chosen)) select.value = chosen;
      const isPartner = teams && seat >= teams;
      return element("label", {}, `Seat ${seat}${isPartner ? `, partner of seat ${seat % teams}` : ""}`, selects[seat]);
    });
    byId("seats").replaceChildren(...seats, element("small", {}, "To watch, choose an agent for seat 0."));
  };
  const show = (shown) => {
    variant.value = shown.variant;
    controls.forEach((control) => (control.value = shown[control.name] ?? ""));
    table.value = [shown.players, shown.teams].filter(Boolean).join();
    table.onchange();
  };
  let usual = lobby.variants[rules.variant];
  variant.onchange = () => {
    const [before, [players, teams]] = [usual, size()];
    usual = lobby.variants[variant.value];
    const hasOwnTable = usual.players > 2 || before.players > 2;
    show(hasOwnTable ? usual : { ...usual, players, teams });
    unit.onchange();
  };
  show(rules);
  lastSeats.forEach((name, seat) => lobby.agents_for[variant.value].includes(name) && (selects[seat].value = name));

  const chosenRules = () => {
    const [players, teams = null] = size();
    const others = Object.fromEntries(controls.map((control) => [control.name, valueOf(control)]));
    return { variant: variant.value, players, teams, ...others, [unit.value]: Number(count.value) };
  };
  const begin = newestOnly();
  form.oninput = () => showError(null);
  byId("lobby").onclose = () => {
    begin();
    setDealing(false);
    showError(null);
  };
  byId("read-rules").onclick = () => askRules(lobby, chosenRules()).then(showError, showError);
  form.onsubmit = async (event) => {
    event.preventDefault();
    showError(null);
    const seats = new FormData(form).getAll("seat");
    const wish = { ...chosenRules(), seat: seats[0] === PERSON ? 0 : null, agents: seats.filter((name) => name !== PERSON) };
    sessionStorage.setItem("form", JSON.stringify({ ...chosenRules(), seats }));
    const isWanted = begin();
    setDealing(true);
    const outcome = await deal(wish, isWanted).catch((error) => error);
    if (!isWanted()) return;
    setDealing(false);
    if (outcome instanceof Error) showError(outcome);
    else if (outcome) byId("lobby").close();
  };
}
