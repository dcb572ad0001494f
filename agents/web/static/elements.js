// Makes elements, and cards among them. All text goes in as text.

import { traditionOf } from "./traditions.js";

const CARD_NAME = /\b((?:10|[2-9AJQK])[cdhs])\b/;
const LATIN_PHRASE = /([\p{sc=Latin}\d]+(?:[ ,+]+[\p{sc=Latin}\d]+)*)/u;

let usualTradition = traditionOf(null);

/** From now on, cards are drawn as in this game. */
export const useCardsOf = (variant) => (usualTradition = traditionOf(variant));

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
  made.append(...children);
  return made;
}

/** A table's row. A cell is an element or text, or a list of them. */
export const row = (tag, ...cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, ...[cell].flat())));

export const options = (names) => names.map((name) => new Option(name, name));

function faceOf(cardName, { suits, courts }) {
  const [rank, { name, symbol, colour }] = [cardName.slice(0, -1), suits[cardName.at(-1)]];
  const drawing = () => shape("svg", { class: "suit", role: "img", "aria-label": name }, shape("use", { href: `suits.svg#${name}` }));
  // The selector keeps phones from drawing a suit as an emoji.
  const pip = symbol ? () => `${symbol}\uFE0E` : drawing;
  return { rank, pip, colour, label: `${rank} of ${name}${rank in courts ? ` (${courts[rank]})` : ""}` };
}

/** A line of text, with each card's name as a small card. */
export function withCards(text, tradition = usualTradition) {
  return text.split(CARD_NAME).map((part, index) => {
    if (index % 2 === 0) return part;
    const { rank, pip, colour } = faceOf(part, tradition);
    return element("span", { className: `chip ${colour}` }, rank, pip());
  });
}

/** Text in any script, as it was written. A Latin phrase that names cards stays whole in a right-to-left line. */
export const asWritten = (text) =>
  text.split(LATIN_PHRASE).map((part) => (CARD_NAME.test(part) ? element("bdi", { dir: "ltr" }, part) : part));

export const write = (target, text) => target.replaceChildren(...withCards(text));

/** A name of null is a card face down. */
export function cardElement(name) {
  if (name === null) return element("span", { className: "card back" });
  const { rank, pip, colour, label } = faceOf(name, usualTradition);
  const card = element(
    "button",
    { className: `card ${colour}`, disabled: true, ariaLabel: label, title: label },
    element("span", { className: "corner" }, rank, element("small", {}, pip())),
    element("span", { className: "pip" }, pip()),
  );
  card.dataset.card = name;
  return card;
}
