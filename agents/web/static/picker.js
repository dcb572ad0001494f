// Narrows the legal moves that the server sent down to one. It knows no rule of the game.

import { byId, cardOnFelt, element, previewing, withCards } from "./draw.js";

const MOST_LISTED = 24;

export class Picker {
  constructor(scene, play) {
    this.moves = scene.moves;
    this.hand = scene.seats[scene.person].cards;
    this.table = scene.table;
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

  draw() {
    const left = this.left;
    for (const name of this.hand) {
      const isLegal = this.moves.some((move) => move.card === name);
      offer(name, isLegal, name === this.card, () => this.pickCard(name));
    }
    for (const name of this.table) {
      const isLegal = left.some((move) => move.captured.includes(name));
      offer(name, isLegal, this.taken.includes(name), () => this.pickTaken(name));
    }
    const buttons = left.slice(0, MOST_LISTED).map((move, index) => {
      const key = index < 9 ? [element("kbd", {}, index + 1), " "] : [];
      const button = element("button", { onclick: once(() => this.play(move)) }, ...key, ...withCards(move.text));
      return previewing(button, move);
    });
    byId("choices").replaceChildren(...buttons);
    byId("prompt").textContent = this.card
      ? `That card has ${left.length} moves. Choose one, or pick cards on the table.`
      : "Your turn. Pick a card.";
  }
}

function offer(name, isLegal, isPicked, pick) {
  const card = cardOnFelt(name);
  Object.assign(card, { disabled: !isLegal, ariaPressed: isPicked, onclick: once(pick) });
  card.classList.toggle("picked", isPicked);
}

/** The second click of a double click does nothing. */
const once = (action) => (event) => event.detail > 1 || action();
