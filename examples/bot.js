// A whole bot, which needs nothing but Node.js: osprey evaluate 'cmd:node examples/bot.js' greedy
//
// It captures the cards that are worth most. docs/programs.md explains the messages.

const readline = require("node:readline");

// Every card counts, a club counts double, and 2c and 10d each score a point.
const worth = (card) => 1 + card.endsWith("c") + 5 * ["2c", "10d"].includes(card);

// A capture wins the played card too, and a laid card is offered to the others.
function gain({ card, captured }) {
  if (captured.length === 0) return -worth(card);
  return captured.reduce((sum, each) => sum + worth(each), worth(card));
}

const send = (reply) => process.stdout.write(`${JSON.stringify(reply)}\n`);

readline.createInterface({ input: process.stdin }).on("line", (line) => {
  const message = JSON.parse(line);
  if (message.type === "hello") {
    send({ type: "ready", name: "pike", version: "1.0" });
  } else if (message.type === "act") {
    const gains = message.moves.map(gain);
    const most = Math.max(...gains);
    const best = [...gains.keys()].filter((place) => gains[place] === most);
    // The seed settles ties, so that the same tournament always has the same result.
    send({ id: message.id, move: best[message.seed % best.length], note: `It gains ${most}.` });
  }
});
