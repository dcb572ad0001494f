// Narrows the legal moves that the server sent down to one. It knows no rule of the game.

import { byId, element, withCards, write } from "./elements.js";
import { cardOnFelt, previewing } from "./felt.js";

const LISTED_AT_FIRST = 24;

export class Picker {
  constructor(scene, play) {
    this.moves = scene.moves;
    this.hand = scene.seats[scene.person].cards;
    this.table = scene.table;
    this.whyNot = scene.why_not;
    this.play = play;
    this.reset();
  }

  get left() {
    return this.moves.filter(
      (move) => move.card === this.card && this.taken.every((name) => move.captured.includes(name)),
    );
  }

  reset() {
    [this.card, this.taken] = [null, []];
    this.draw();
  }

  /** Take no more clicks. */
  stop() {
    document.querySelectorAll("#felt .card, #choices button").forEach((button) => (button.disabled = true));
  }

  /** A number key picks a card of the hand, and then one of its listed moves. */
  press(number) {
    if (this.card) byId("choices").children[number - 1]?.click();
    else if (this.hand[number - 1]) cardOnFelt(this.hand[number - 1]).click();
  }

  pickCard(name) {
    [this.card, this.taken] = [name === this.card ? null : name, []];
    this.settle();
  }

  pickTaken(name) {
    const others = this.taken.filter((other) => other !== name);
    this.taken = others.length < this.taken.length ? others : [...others, name];
    this.settle();
  }

  settle() {
    if (this.left.length === 1) return this.play(this.left[0]);
    this.draw();
    byId("choices").firstChild?.focus({ preventScroll: true });
  }

  draw(listed = LISTED_AT_FIRST) {
    const left = this.left;
    for (const [place, name] of this.hand.entries()) {
      cardOnFelt(name).dataset.key = this.card || place > 9 ? "" : (place + 1) % 10;
      const isLegal = this.moves.some((move) => move.card === name);
      offer(name, name === this.card, isLegal && (() => this.pickCard(name)), `You cannot play ${name}. ${this.whyNot}`);
    }
    for (const name of this.table) {
      const isLegal = left.some((move) => move.captured.includes(name));
      const together = this.taken.length ? ` together with ${this.taken.join(" ")}` : "";
      const refusal = this.card ? `${this.card} cannot take ${name}${together}.` : "First pick a card from your hand.";
      offer(name, this.taken.includes(name), isLegal && (() => this.pickTaken(name)), refusal);
    }
    const buttons = left.slice(0, listed).map((move, index) => {
      const key = index < 9 ? [element("kbd", {}, index + 1), " "] : [];
      const button = element("button", { onclick: once(() => this.play(move)) }, ...key, ...withCards(move.text));
      return previewing(button, move);
    });
    const rest = element("button", { id: "more", onclick: () => this.draw(Infinity) }, `Show the other ${left.length - listed}`);
    byId("choices").replaceChildren(...buttons, ...(left.length > listed ? [rest] : []));
    const shown = left.length > listed ? `, of which ${listed} are listed` : "";
    const choose = `${this.card} has ${left.length} moves${shown}. Choose one, or pick cards on the table.`;
    write(byId("prompt"), this.card ? choose : "Your turn. Pick a card.");
  }
}

/** A card with no `pick` is grey, and a click on it shows the `refusal`. */
function offer(name, isPicked, pick, refusal) {
  const card = cardOnFelt(name);
  const onclick = once(pick || (() => write(byId("prompt"), refusal)));
  Object.assign(card, { disabled: false, ariaPressed: isPicked, ariaDescription: pick ? null : refusal, onclick });
  card.classList.toggle("picked", isPicked);
  card.classList.toggle("legal", Boolean(pick));
  card.classList.toggle("grey", !pick);
}

/** The second click of a double click does nothing. */
const once = (action) => (event) => event.detail > 1 || action();
