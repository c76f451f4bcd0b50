// Calls to the API. The token lives in this origin's storage, never in a cookie: cookies are shared
// between ports, and are sent on other sites' requests.

const KEY = "guardrails-token";

export const token = {
  get: () => sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY),
  set(value, remember) {
    this.forget();
    (remember ? localStorage : sessionStorage).setItem(KEY, value);
  },
  forget() {
    sessionStorage.removeItem(KEY);
    localStorage.removeItem(KEY);
  },
};

export class ApiError extends Error {
  constructor(status, reply) {
    super(reply.error ?? `The server answered ${status}.`);
    this.status = status;
    this.reply = reply;
    this.details = reply.details ?? [];
  }
}

/** Empty values are left out, and a list repeats its name. */
export function queryString(query) {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values].flat().map((value) => [name, value]),
  );
  return new URLSearchParams(pairs.filter(([, value]) => value)).toString();
}

/** Return the response, or throw an ApiError. A `body` is sent as JSON unless it is a file. */
export async function send(method, path, { query = {}, body, headers, signal } = {}) {
  const isJson = body !== undefined && !(body instanceof Blob);
  let response;
  try {
    response = await fetch(`api/guardrails/${path}?${queryString(query)}`, {
      method,
      signal,
      body: isJson ? JSON.stringify(body) : body,
      headers: {
        authorization: `Bearer ${token.get()}`,
        "content-type": isJson ? "application/json" : "application/octet-stream",
        ...headers,
      },
    });
  } catch (error) {
    if (signal?.aborted) throw error;
    throw new ApiError(0, { error: "The sidecar does not answer. Is it still running?" });
  }
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("token-refused"));
  throw new ApiError(response.status, await response.json().catch(() => ({})));
}

export async function call(method, path, options) {
  const response = await send(method, path, options);
  return response.status === 204 ? null : response.json();
}

export const get = (path, query, signal) => call("GET", path, { query, signal });
export const post = (path, body) => call("POST", path, { body });
export const agentPath = (name) => `agents/${encodeURIComponent(name)}`;
