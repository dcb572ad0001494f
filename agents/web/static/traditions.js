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

/** The familiar names beside Osprey's, as sentences with cards by name. The French pack needs none. */
export function glossary({ suits, courts, items }) {
  if (!suits.c.familiar) return null;
  const pairs = Object.entries(suits).map(([letter, suit]) => `${FRENCH.suits[letter].name} are ${suit.name} (${suit.familiar}), as in A${letter}`);
  return (
    `In these rules, ${pairs.join("; ")}. The 8, 9 and 10 are the ${courts[8]}, ${courts[9]} and ${courts[10]}. ` +
    `7d is the ${items["7d"]}, the prime is the ${items.prime}, and sweeps are ${items.sweeps}.`
  );
}
