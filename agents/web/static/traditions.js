// The packs and the words with which people play each game at home.

const FRENCH = {
  suits: {
    c: { name: "clubs", symbol: "♣", colour: "black" },
    d: { name: "diamonds", symbol: "♦", colour: "red" },
    h: { name: "hearts", symbol: "♥", colour: "red" },
    s: { name: "spades", symbol: "♠", colour: "black" },
  },
  courts: {},
  items: {},
};

// A Latin suit has a drawing in suits.svg in place of a symbol.
const latin = (c, d, h, s) => ({
  c: { name: "batons", colour: "black", familiar: c },
  d: { name: "coins", colour: "black", familiar: d },
  h: { name: "cups", colour: "black", familiar: h },
  s: { name: "swords", colour: "black", familiar: s },
});
const ITALIAN = {
  suits: latin("bastoni", "denari", "coppe", "spade"),
  courts: { 8: "fante", 9: "cavallo", 10: "re" },
  items: { cards: "carte", diamonds: "coins, denari", "7d": "settebello", prime: "primiera", sweeps: "scope" },
};
const SPANISH = {
  suits: latin("bastos", "oros", "copas", "espadas"),
  courts: { 8: "sota", 9: "caballo", 10: "rey" },
  items: { cards: "cartas", diamonds: "coins, oros", "7d": "siete de oros", prime: "setenta", sweeps: "escobas" },
};

export const traditionOf = (variant) => ({ scopa: ITALIAN, scopone: ITALIAN, escoba: SPANISH })[variant] ?? FRENCH;

/** The familiar names beside Osprey's, for what these rules mention. The French pack needs none. */
export function glossary({ suits, courts, items }, { Dealing, Scoring }) {
  if (!suits.c.familiar) return null;
  const pack = Dealing.match(/The pack is ([^.]*)/)?.[1].split(" ");
  const cardOf = (letter) => (pack ? pack.find((card) => card.endsWith(letter)) : `A${letter}`);
  const hasRank = (rank) => !pack || pack.some((card) => card.slice(0, -1) === rank);
  const sentence = (parts) => (parts.length ? ` ${parts.join("; ").replace(/^the/, "The")}.` : "");
  const own = Object.entries(suits).filter(([letter]) => cardOf(letter));
  const names = { "7d": ["7d scores", "7d is the"], prime: ["the best prime", "the prime is the"], sweeps: ["each sweep", "sweeps are"] };
  return (
    `In these rules, ${own.map(([letter, suit]) => `${FRENCH.suits[letter].name} are ${suit.name} (${suit.familiar}), as in ${cardOf(letter)}`).join("; ")}.` +
    sentence(Object.keys(courts).filter(hasRank).map((rank) => `the ${rank} is the ${courts[rank]}`)) +
    sentence(Object.entries(names).filter(([, [mention]]) => Scoring.includes(mention)).map(([item, [, start]]) => `${start} ${items[item]}`))
  );
}
