// The choice of an adviser, and the warnings about it and about the agents at the table.

import { byId, element, options } from "./elements.js";

export const adviser = () => byId("adviser").value;

/** A person's own choice holds only for that game, since the adviser may be unfit for another. */
export function offerAdvisers({ advisers, usual_adviser, rules, warnings }, onChange) {
  const [select, names, key] = [byId("adviser"), advisers.map(({ name }) => name), `adviser for ${rules.variant}`];
  if (JSON.stringify([...select.options].map(({ value }) => value)) !== JSON.stringify(names)) select.replaceChildren(...options(names));
  const warn = () => {
    const all = new Set([...warnings, advisers[select.selectedIndex].warning].filter(Boolean));
    byId("warnings").replaceChildren(...[...all].map((text) => element("p", {}, `${text}.`)));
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
