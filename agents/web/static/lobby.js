// The dialog that sets up a game or opens a record.

import { byId, element } from "./draw.js";

const PERSON = "";

const labelled = (labels) => Object.entries(labels).map(([value, label]) => new Option(label, value));

const valueOf = (control) => (control.type === "number" ? control.valueAsNumber : control.value || null);

export function setUpLobby(lobby, { onDeal, onReview }) {
  const form = byId("setup");
  const { variant, table, count, unit } = form.elements;
  const options = (names) => names.map((name) => new Option(name, name));
  const { rules } = lobby;
  // The game and its length have controls of their own. Any other setting gets a plain one.
  const { variant: games, rounds, target, ...settings } = lobby.settings;
  const controls = Object.entries(settings).map(([name, { choices, min, max }]) => {
    const input = max ? { type: "number", min, max, required: true } : { placeholder: "the whole pack" };
    const control = choices ? element("select", { name }, ...labelled(choices)) : element("input", { name, ...input });
    const label = name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
    byId("settings").append(element("label", {}, label, control));
    return control;
  });
  variant.append(...labelled(games.choices));
  table.append(...labelled(lobby.seatings).sort((a, b) => a.value.localeCompare(b.value)));
  unit.value = rules.target ? "target" : "rounds";
  count.value = rules.target ?? rules.rounds;

  const size = () => table.value.split(",").map(Number);
  table.onchange = () => {
    const [players, teams] = size();
    const seats = Array.from({ length: players }, (_, seat) => {
      const person = seat === 0 ? [new Option("You", PERSON)] : [];
      const select = element("select", { name: "seat" }, ...person, ...options(lobby.agents));
      return element("label", {}, `Seat ${seat}${teams ? `, team ${seat % teams}` : ""}`, select);
    });
    byId("seats").replaceChildren(...seats, element("small", {}, "Give seat 0 to an agent to watch."));
  };
  const show = (shown) => {
    variant.value = shown.variant;
    controls.forEach((control) => (control.value = shown[control.name] ?? ""));
    table.value = [shown.players, shown.teams].filter(Boolean).join();
    table.onchange();
  };
  variant.onchange = () => show(lobby.variants[variant.value]);
  show(rules);

  form.onsubmit = () => {
    const [players, teams = null] = size();
    const seats = new FormData(form).getAll("seat");
    onDeal({
      variant: variant.value,
      players,
      teams,
      ...Object.fromEntries(controls.map((control) => [control.name, valueOf(control)])),
      [unit.value]: Number(count.value),
      seat: seats[0] === PERSON ? 0 : null,
      agents: seats.filter((name) => name !== PERSON),
    });
  };

  const library = byId("library");
  library.hidden = lobby.records.length === 0;
  library.elements.record.append(...options(lobby.records));
  library.onsubmit = () => onReview(library.elements.record.selectedIndex);

  byId("adviser").append(...options(lobby.agents));
  byId("new-game").onclick = () => byId("lobby").showModal();
}
