// The choice of an adviser, and the warnings about it and about the agents at the table.

import { byId, element, options } from "./elements.js";

const closed = new Set(); // The person has closed these warnings.

export const adviser = () => byId("adviser").value;

/** A person's choice holds for one variant, since it may be unfit for another. A reviewed game has its own. */
export function offerAdvisers({ advisers: all, usual_adviser, rules, warnings, is_reviewed, identity }, onChange) {
  const advisers = all.filter(({ can_play }) => can_play);
  const [select, names] = [byId("adviser"), advisers.map(({ name }) => name)];
  const key = `adviser for ${is_reviewed ? identity : (rules.variant.title ?? rules.variant)}`;
  if (JSON.stringify([...select.options].map(({ value }) => value)) !== JSON.stringify(names)) select.replaceChildren(...options(names));
  const warn = () => {
    const texts = [...new Set([...warnings, advisers[select.selectedIndex].warning])].filter((text) => text && !closed.has(text));
    const onclick = () => {
      texts.forEach((text) => closed.add(text));
      warn();
    };
    const close = texts.length ? [element("button", { onclick, ariaLabel: "Close the warning" }, "×")] : [];
    byId("warnings").replaceChildren(...close, ...texts.map((text) => element("p", {}, `${text}.`)));
  };
  const chosen = sessionStorage.getItem(key);
  select.value = names.includes(chosen) ? chosen : usual_adviser;
  select.onchange = () => {
    sessionStorage.setItem(key, adviser());
    warn();
    onChange();
  };
  warn();
}
