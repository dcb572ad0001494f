// Turns what the server sends into elements. All text goes in as text.

const SUITS = { c: ["♣", "clubs"], d: ["♦", "diamonds"], h: ["♥", "hearts"], s: ["♠", "spades"] };
const CARD_NAME = /\b((?:10|[2-9AJQK])[cdhs])\b/;
// The grid area of each seat, clockwise from the bottom one.
const PLACES = {
  2: ["south", "north"],
  3: ["south", "north-west", "north-east"],
  4: ["south", "west", "north", "east"],
  5: ["south", "west", "north-west", "north-east", "east"],
  6: ["south", "west", "north-west", "north", "north-east", "east"],
};

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function showError(message) {
  Object.assign(byId("error"), { textContent: message ?? "", hidden: !message });
}

function faceOf(name) {
  const [symbol, suit] = SUITS[name.at(-1)];
  const colour = "dh".includes(name.at(-1)) ? "red" : "black";
  // The selector keeps phones from drawing a suit as an emoji.
  return { rank: name.slice(0, -1), symbol: `${symbol}\uFE0E`, suit, colour };
}

/** A line of text, with each card's name as a small card. */
export function withCards(text) {
  return text.split(CARD_NAME).map((part, index) => {
    if (index % 2 === 0) return part;
    const { rank, symbol, colour } = faceOf(part);
    return element("span", { className: `chip ${colour}` }, rank + symbol);
  });
}

function cardElement(name) {
  if (name === null) return element("span", { className: "card back" });
  const { rank, symbol, suit, colour } = faceOf(name);
  const card = element(
    "button",
    { className: `card ${colour}`, disabled: true, ariaLabel: `${rank} of ${suit}` },
    element("span", { className: "corner" }, rank, element("small", {}, symbol)),
    element("span", { className: "pip" }, symbol),
  );
  card.dataset.card = name;
  return card;
}

export const cardOnFelt = (name) => byId("felt").querySelector(`[data-card="${name}"]`);

export function drawScene(scene) {
  const felt = byId("felt");
  const count = scene.seats.length;
  byId("headline").replaceChildren(...withCards(scene.headline));
  byId("explanation").replaceChildren(...withCards(scene.explanation));
  felt.dataset.players = count;
  felt.querySelectorAll(".seat").forEach((seat) => seat.remove());
  scene.seats.forEach((seat, number) => {
    const place = PLACES[count][(number - (scene.person ?? 0) + count) % count];
    felt.append(
      element(
        "div",
        { className: `seat ${place}${seat.is_to_move ? " to-move" : ""}` },
        element("div", { className: "cards" }, ...seat.cards.map(cardElement)),
        element("b", {}, seat.name),
        element("small", {}, seat.notes),
      ),
    );
  });
  byId("table").replaceChildren(...scene.table.map(cardElement));
  const commentary = byId("commentary");
  commentary.replaceChildren(...scene.commentary.map((line) => element("li", {}, ...withCards(line))));
  commentary.scrollTop = commentary.scrollHeight;
}

/** While the pointer or the focus is on `source`, light up the move's cards. */
export function previewing(source, move) {
  const light = (isOn) => () =>
    [move.card, ...move.captured].forEach((name) => cardOnFelt(name)?.classList.toggle("lit", isOn));
  return Object.assign(source, {
    onpointerenter: light(true),
    onpointerleave: light(false),
    onfocus: light(true),
    onblur: light(false),
  });
}

export function drawAdvice(advice, played) {
  const row = (...cells) => element("tr", {}, ...cells);
  const rows = (advice?.ranking ?? []).map((move) => {
    const mark = move.text === played ? [element("em", {}, " played")] : [];
    const name = element("td", {}, ...withCards(move.text), ...mark);
    return previewing(row(name, element("td", {}, move.estimate?.toFixed(3) ?? "not searched")), move);
  });
  const heading = advice ? [row(element("th", {}, "move"), element("th", {}, advice.unit))] : [];
  byId("advice").replaceChildren(...heading, ...rows);
}
