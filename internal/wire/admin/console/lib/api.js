// Calls to the server. Addresses are relative, so the console also works under a proxy's path.

const [TOKEN, USER] = ["stele.token", "stele.user"];

/**
 * Returns the reply's JSON, or throws the server's message.
 * @param {string} method
 * @param {string} path
 * @param {{body?: unknown, signal?: AbortSignal, keepalive?: boolean}} options
 * @returns {Promise<any>}
 */
export async function call(method, path, { body, signal, keepalive } = {}) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem(TOKEN) ?? "none"}`, "Content-Type": "application/json" };
  const reply = await fetch(`api/${path}`, { method, headers, body: JSON.stringify(body), signal, keepalive }).catch(
    (error) => {
      throw signal?.aborted ? error : new Error("The server cannot be reached.");
    },
  );
  if (reply.status === 401) restart();
  if (!reply.ok) throw new Error((await reply.text()).trim() || reply.statusText);
  return reply.status === 204 ? null : reply.json();
}

/**
 * @param {string} path
 * @param {AbortSignal} [signal]
 * @param {Record<string, string>} [params]
 */
export const get = (path, signal, params) =>
  call("GET", params ? `${path}?${new URLSearchParams(params)}` : path, { signal });

/** Starts the console afresh, after a change of who is logged in. */
export const restart = () => dispatchEvent(new Event("restart"));

/**
 * Gets a token. What the tab has kept for another user, whose login ended by itself, is forgotten.
 * @param {string} user
 * @param {string} password
 */
export async function renewLogin(user, password) {
  const { token } = await call("POST", "session", { body: { user, password } });
  if ((sessionStorage.getItem(USER) ?? user) !== user) sessionStorage.clear();
  sessionStorage.setItem(USER, user);
  sessionStorage.setItem(TOKEN, token);
}

/**
 * @param {string} user
 * @param {string} password
 */
export async function logIn(user, password) {
  await renewLogin(user, password);
  restart();
}

export async function logOut() {
  try {
    await call("DELETE", "session");
  } finally {
    sessionStorage.clear();
    restart();
  }
}
