// The choice of an adviser, and the warnings about it and about the agents at the table.

import { byId, element, options } from "./elements.js";

export const adviser = () => byId("adviser").value;

/** A person's choice holds for one variant, since it may be unfit for another. A reviewed game has its own. */
export function offerAdvisers({ advisers, usual_adviser, rules, warnings, is_reviewed, identity }, onChange) {
  const [select, names] = [byId("adviser"), advisers.map(({ name }) => name)];
  const key = `adviser for ${is_reviewed ? identity : (rules.variant.title ?? rules.variant)}`;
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
