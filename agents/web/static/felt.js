// Draws a scene: the seats, the cards and how they move, the score sheet and the commentary.

import { asWritten, byId, cardElement, element, row, useCardsOf, withCards, write } from "./elements.js";
import { traditionOf } from "./traditions.js";

// The grid area of each seat, clockwise from the bottom one.
const PLACES = {
  2: ["south", "north"],
  3: ["south", "north-west", "north-east"],
  4: ["south", "west", "north", "east"],
  5: ["south", "west", "north-west", "north-east", "east"],
  6: ["south", "west", "north-west", "north", "north-east", "east"],
};
const FLIGHT = { duration: 750, easing: "ease-in-out" };

const counted = (count, noun) => `${count}\u00a0${noun}${count === 1 ? "" : "s"}`;
export const cardOnFelt = (name) => byId("felt").querySelector(`[data-card="${name}"]`);
const partOfSeat = (seat, part) => byId("felt").querySelectorAll(".seat")[seat].querySelector(part);

/** Return a function to call once the page is laid out. With `isNextMove`, it sets the move's cards flying. */
export function drawScene(scene, isNextMove) {
  const isMoving = isNextMove && scene.last && !matchMedia("(prefers-reduced-motion: reduce)").matches;
  const fly = isMoving ? takeOff(scene.last) : () => {};
  const felt = byId("felt");
  useCardsOf(scene.tradition);
  write(byId("headline"), scene.headline);
  felt.style.setProperty("--others", scene.seats.length - 1);
  felt.querySelectorAll(".seat").forEach((seat) => seat.remove());
  felt.append(...scene.seats.map((seat, number) => seatElement(scene, seat, number)));
  byId("table").replaceChildren(...scene.table.map(cardElement));
  drawSheet(scene);
  drawNotes(scene.notes);
  const commentary = byId("commentary");
  commentary.replaceChildren(...scene.commentary.map((line) => element("li", {}, ...withCards(line))));
  commentary.scrollTop = commentary.scrollHeight;
  return fly;
}

function drawNotes(notes) {
  const parts = notes.flatMap(({ name, text }) => [element("h2", {}, `Note from ${name}`), element("p", { tabIndex: 0 }, ...asWritten(text))]);
  byId("notes").replaceChildren(...parts);
  byId("notes").hidden = !notes.length;
}

function seatElement({ seats, person }, seat, number) {
  const place = PLACES[seats.length][(number - (person ?? 0) + seats.length) % seats.length];
  const partners = seats.filter((other) => other !== seat && other.side === seat.side);
  const team = `team ${seat.side}`;
  const others = partners.length === 1 ? `partner of ${partners[0].name}` : team;
  const [long, short] = partners.includes(seats[person]) ? ["your partner", "partner"] : [others, team];
  const bonds = [element("span", { className: "long" }, long), element("span", { className: "short" }, short)];
  const notes = [seat.sweeps !== null && counted(seat.sweeps, "sweep"), seat.is_dealer && "dealer"];
  return element(
    "div",
    { className: `seat ${place} side-${seat.side}${seat.is_to_move ? " to-move" : ""}` },
    element("div", { className: "cards" }, ...seat.cards.map(cardElement)),
    element(
      "div",
      { className: "title" },
      element("span", { className: "pile", title: "Cards captured" }, seat.pile),
      element("b", {}, seat.name),
    ),
    ...(partners.length ? [element("span", { className: "partner" }, ...bonds)] : []),
    element("span", { className: "points" }, counted(seat.points, "point")),
    element("small", {}, notes.filter(Boolean).join(", ")),
  );
}

/** Note where a move's cards are. Return the function that sends them on their way. */
function takeOff(move) {
  const boxOf = (found) => found.getBoundingClientRect();
  const played = boxOf(cardOnFelt(move.card) ?? partOfSeat(move.seat, ".card:last-child"));
  const captured = move.captured.map((name) => boxOf(cardOnFelt(name)));
  return () => {
    if (!captured.length) {
      const laid = cardOnFelt(move.card);
      const landing = laid && boxOf(laid);
      const translate = landing && [`${played.x - landing.x}px ${played.y - landing.y}px`, "0 0"];
      return laid?.animate({ translate }, { ...FLIGHT, duration: FLIGHT.duration / 2 });
    }
    const pile = boxOf(partOfSeat(move.seat, ".pile"));
    const { x, y, width } = captured[0];
    const onTop = { x: x + width / 3, y: y + width / 3, width };
    move.captured.forEach((name, index) => send(name, width, [captured[index], captured[index], captured[index], pile]));
    send(move.card, width, [played, onTop, onTop, pile]);
  };
}

function send(name, width, stops) {
  const card = cardElement(name);
  card.classList.add("flying");
  card.style.setProperty("--card", `${width}px`);
  document.body.append(card);
  const frames = stops.map((box) => ({ translate: `${box.x}px ${box.y}px`, scale: box.width / width }));
  card.animate(frames, FLIGHT).onfinish = () => card.remove();
}

function drawSheet({ sheet, sides, is_over, tradition }) {
  byId("sheet").hidden = !sheet;
  if (!sheet) return;
  const familiar = traditionOf(tradition).items;
  const itemRow = ({ name, label, sides }) => {
    const cell = ({ held, points, is_contested, tie_break }) => [
      element("b", {}, points || "–"),
      is_contested || (name === "sweeps" && held) ? element("small", {}, `has ${held}${tie_break === null ? "" : `, then ${tie_break}`}`) : "",
    ];
    return row("td", [...withCards(label), Object.hasOwn(familiar, name) ? element("small", {}, familiar[name]) : ""], ...sides.map(cell));
  };
  const inRound = (side) => sheet.items.reduce((sum, item) => sum + item.sides[side].points, 0);
  const total = (label, figures) => Object.assign(row("td", label, ...figures), { className: "total" });
  byId("sheet").querySelector("h2").textContent = sheet.title;
  byId("sheet").querySelector("p").replaceChildren(...(sheet.forfeit ? [sheet.forfeit] : withCards(sheet.leftovers ?? "")));
  byId("sheet").classList.toggle("crowded", sides.length > 3);
  byId("sheet").querySelector("table").replaceChildren(
    row("th", "Points for", ...sides),
    ...sheet.items.map(itemRow),
    ...(sheet.items.length ? [total("This round", sides.map((_, side) => inRound(side)))] : []),
    total(is_over ? "The game" : "So far", sheet.points),
  );
  byId("close-sheet").textContent = is_over ? "Review the game" : "Next round";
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
