import { OPTION, PAGE_LABELS } from "./terms.js";

const STORED = "kinfold-key";

export const key = {
  get: () => sessionStorage.getItem(STORED),
  set: (value) => sessionStorage.setItem(STORED, value),
  forget: () => sessionStorage.removeItem(STORED),
};

/** The service names options by their fields in the API; here they have labels. */
export const reword = (message) =>
  message.replace(new RegExp(OPTION, "g"), (all, quoted, bare) => PAGE_LABELS[quoted ?? bare] ?? all);

/** The server's problem document, with `code` and `column`. */
class Refusal extends Error {
  constructor({ detail, ...fields }) {
    super(reword(detail));
    Object.assign(this, fields);
  }
}

export async function send(method, path, { query = {}, json, body, signal } = {}) {
  const headers = { Authorization: `Bearer ${key.get()}` };
  if (json) headers["Content-Type"] = "application/json";
  const address = `v1/${path}?${new URLSearchParams(query)}`;
  const request = { method, headers, signal, body: json ? JSON.stringify(json) : body };
  const response = await fetch(address, request).catch((error) => {
    if (error.name === "AbortError") throw error;
    const also = body ? " If the file has changed since you chose it, choose it again." : "";
    throw new Refusal({ code: "unreachable", detail: `The service did not answer.${also}` });
  });
  if (response.ok) return response;
  const fromProxy = { detail: `The service answered ${response.status}. Try again.` };
  const refusal = new Refusal({ ...(await response.json().catch(() => fromProxy)), status: response.status });
  if (response.status === 401) dispatchEvent(new CustomEvent("keyrefused", { detail: refusal }));
  throw refusal;
}

export const ask = async (...request) => (await send(...request)).json();
