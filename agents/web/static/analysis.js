// The adviser's verdict on every move of a game: a graph, a list of losses, and each side's worst move.

import { byId, element, row, shape, withCards } from "./elements.js";
import { figure } from "./rankings.js";
import { newestOnly, query, request } from "./server.js";

const [WIDTH, HEIGHT] = [300, 110];
const LEAST_LOSS = 0.0005; // A smaller loss would be shown as 0.

export class Analysis {
  constructor(goTo) {
    this.goTo = goTo;
    this.begin = newestOnly();
    byId("order").onchange = () => this.drawLosses();
  }

  /** It keeps the verdicts that it has on this game by this adviser, and fetches the rest. */
  show(source, scene, adviser) {
    const subject = JSON.stringify([source, scene.identity, adviser]);
    if (subject !== this.subject) {
      Object.assign(this, { subject, source, adviser, verdicts: [], rows: [], next: 0 });
      Object.assign(this, { unit: null, meaning: "", failure: null, forecast_warning: null });
      this.isNewest = this.begin();
      this.isFetching = false;
    }
    this.scene = scene;
    byId("analysis").hidden = !scene.steps || (scene.is_in_play && scene.person !== null);
    if (byId("analysis").hidden) return;
    this.draw();
    if (!this.isFetching) this.fetchTheRest(this.isNewest);
  }

  stop() {
    this.begin();
    this.subject = null;
  }

  async fetchTheRest(isNewest) {
    this.isFetching = true;
    while (this.next < this.scene.steps) {
      const path = `${this.source}/verdicts/${this.next}${query({ adviser: this.adviser })}`;
      const { verdicts = [], ...others } = await request(path, "GET", undefined, isNewest.signal).then(
        (answer) => ({ ...answer, failure: null }),
        (error) => ({ failure: error.message }),
      );
      if (!isNewest()) return;
      Object.assign(this, others).verdicts.push(...verdicts);
      this.draw();
      if (this.failure) break;
    }
    this.isFetching = false;
  }

  draw() {
    const { steps } = this.scene;
    const progress = this.next < steps ? `${this.adviser} has judged ${this.next} of ${steps} moves…` : null;
    const summary = this.verdicts.length ? `Losses are by ${this.adviser}, in ${this.unit ?? "expected score"}.` : "No move was made.";
    byId("analysis-note").textContent = this.failure ?? progress ?? summary;
    const exact = this.verdicts.some(({ is_exact }) => is_exact) ? " A loss marked exact is an exact share of the win." : "";
    byId("loss-meaning").textContent = (this.unit ? `Here the figure is ${this.unit}. ${this.meaning}` : "") + exact;
    byId("forecast-warning").textContent = this.forecast_warning && `The graph is by a short search, and ${this.forecast_warning}.`;
    this.drawWorst();
    this.drawGraph();
    this.drawLosses();
  }

  verdictsOn(side) {
    return this.verdicts.filter(({ seat }) => this.scene.seats[seat].side === side);
  }

  /** The buttons are kept, so that they keep the focus while the verdicts come in. */
  drawWorst() {
    const { sides, steps, is_in_play } = this.scene;
    const jumps = byId("jumps");
    if (jumps.children.length !== sides.length) jumps.replaceChildren(...sides.map(() => element("button")));
    byId("worst-title").textContent = `Worst moves${this.next < steps || is_in_play ? " so far" : ""}`;
    const total = (side) => this.verdictsOn(side).reduce((sum, { loss }) => sum + loss, 0);
    const totals = sides.map((name, side) => row("td", name, figure(total(side))));
    const heading = row("th", "", `Loss ${this.next < steps || is_in_play ? "so far" : "for the game"}`);
    const addsUp = (this.unit ?? "expected score") === "expected score";
    byId("totals").replaceChildren(...(this.verdicts.length && addsUp ? [heading, ...totals] : []));
    sides.forEach((name, side) => {
      const worst = this.verdictsOn(side).reduce((so, each) => (each.loss > so.loss ? each : so), { loss: LEAST_LOSS });
      const told = worst.step ? `move ${worst.step}, loss ${figure(worst.loss)}` : "none";
      const button = Object.assign(jumps.children[side], { disabled: !worst.step, onclick: () => this.goTo(worst.step) });
      button.replaceChildren(element("span", {}, name), element("span", {}, told));
    });
  }

  drawGraph() {
    const { sides, step, steps } = this.scene;
    const [x, y] = [(at) => (WIDTH * at) / steps, (chance) => HEIGHT * (1 - chance)];
    const grid = [0, 0.5, 1].flatMap((chance) => [
      shape("line", { x2: WIDTH, y1: y(chance), y2: y(chance) }),
      shape("text", { x: -4, y: y(chance) + 3 }, `${100 * chance}%`),
    ]);
    const lines = sides.map((_, side) => {
      const points = this.verdictsOn(side).map((each) => `${x(each.step)},${y(each.chance)}`);
      return shape("polyline", { class: `side-${side}`, points: points.join(" ") });
    });
    const graph = byId("graph");
    const end = shape("text", { x: WIDTH, y: HEIGHT + 13 }, `move ${steps}`);
    graph.replaceChildren(...grid, end, ...lines, shape("line", { class: "now", x1: x(step), x2: x(step), y2: HEIGHT }));
    graph.onclick = ({ clientX, clientY }) => {
      const spot = new DOMPoint(clientX, clientY).matrixTransform(graph.getScreenCTM().inverse());
      this.goTo(Math.round((spot.x / WIDTH) * steps));
    };
    byId("legend").replaceChildren(...sides.map((name, side) => element("span", { className: `side-${side}` }, name)));
  }

  /** A row that is already in its place stays there, so that the list keeps the focus. */
  drawLosses() {
    for (const { step, seat, move, loss, is_exact } of this.verdicts.slice(this.rows.length)) {
      const told = element("span", {}, ...withCards(`${step}. ${this.scene.seats[seat].name}: ${move}`), is_exact ? " (exact)" : "");
      const button = element("button", { onclick: () => this.goTo(step) }, told, element("span", {}, figure(loss)));
      this.rows.push({ loss, item: element("li", {}, button) });
    }
    const list = byId("losses");
    const rows = byId("order").value === "loss" ? this.rows.toSorted((a, b) => b.loss - a.loss) : this.rows;
    if ([...list.children].some((item, place) => item !== rows[place]?.item)) list.replaceChildren();
    list.append(...rows.slice(list.children.length).map(({ item }) => item));
  }
}
