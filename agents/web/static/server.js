// Requests to the server.

import { explainingTheWait } from "./waiting.js";

export const query = (values) => `?${new URLSearchParams(Object.entries(values).filter(([, value]) => value))}`;

export async function request(path, method = "GET", body = undefined, signal = undefined) {
  const headers = { "Content-Type": "application/json" };
  const sent = fetch(`api/${path}`, { method, headers, body: JSON.stringify(body), signal });
  const response = await explainingTheWait(sent).catch(() => {
    throw new Error("The server does not answer.");
  });
  if (response.ok) return response.json();
  const { error } = await response.json().catch(() => ({}));
  const message = error ? `${error}.` : `The server answered with error ${response.status}.`;
  throw Object.assign(new Error(message), { status: response.status });
}

/** Each `begin` overtakes the last, and returns a test of whether it is still the newest. Its `signal` cancels a request. */
export function newestOnly() {
  let newest = null;
  return function begin() {
    newest?.abort();
    const { signal } = (newest = new AbortController());
    return Object.assign(() => !signal.aborted, { signal });
  };
}
