// The dialog that sets up a game or opens a record.

import { byId, element } from "./draw.js";

const PERSON = "";

const labelled = (labels) => Object.entries(labels).map(([value, label]) => new Option(label, value));

export function setUpLobby(lobby, { onDeal, onReview }) {
  const form = byId("setup");
  const { table, count, unit } = form.elements;
  const options = (names) => names.map((name) => new Option(name, name));
  const { rules } = lobby;
  // The length has a control of its own. Any other setting of the rules gets a plain one.
  const { rounds, target, ...settings } = lobby.settings;
  const controls = Object.entries(settings).map(([name, { choices, min, max }]) => {
    const control = choices
      ? element("select", { name }, ...labelled(choices))
      : element("input", { name, type: "number", min, max });
    const label = name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
    byId("settings").append(element("label", {}, label, control));
    return Object.assign(control, { value: rules[name] });
  });
  table.append(...labelled(lobby.seatings).sort((a, b) => a.value.localeCompare(b.value)));
  table.value = [rules.players, rules.teams].filter(Boolean).join();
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
  table.onchange();

  form.onsubmit = () => {
    const [players, teams = null] = size();
    const seats = new FormData(form).getAll("seat");
    onDeal({
      players,
      teams,
      ...Object.fromEntries(controls.map((control) => [control.name, control.valueAsNumber ?? control.value])),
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
