// What both pages share. Text only ever becomes text nodes, never markup.

export const $ = (id) => document.getElementById(id);
export const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) made.setAttribute(name, value === true ? "" : value);
  }
  made.append(...children.filter((child) => child != null && child !== false));
  return made;
}

export function say(target, text) {
  target.textContent = text ?? "";
  target.hidden = !text;
}

export function percent(share) {
  if (share > 0 && share < 0.0005) return "<0.1%";
  return share < 1 && share >= 0.9995 ? ">99.9%" : `${(100 * share).toFixed(1)}%`;
}

export const picture = (src, alt) => element("img", { src, alt });

// The link's token moves out of the address bar and the history, and lasts as long as the tab.
function takeToken() {
  const [, given] = location.hash.match(/^#token=(.+)/) ?? [];
  if (!given) return false;
  sessionStorage.setItem("token", given);
  history.replaceState(null, "", location.pathname + location.search);
  return true;
}
takeToken();
addEventListener("hashchange", () => takeToken() && location.reload());

export async function ask(method, path, body, headers = {}) {
  const token = sessionStorage.getItem("token");
  const isJson = body !== undefined && !(body instanceof Blob);
  const answer = await fetch(`api/${path}`, {
    method,
    body: isJson ? JSON.stringify(body) : body,
    keepalive: method === "DELETE",
    headers: {
      ...headers,
      ...(token && { Authorization: `Bearer ${token}` }),
      ...(isJson && { "Content-Type": "application/json" }),
    },
  }).catch(() => {
    throw new Error("The server does not answer. Check that it still runs, then try again.");
  });
  const content = await answer.json().catch(() => null);
  if (answer.ok) return content;
  throw Object.assign(new Error(content?.detail ?? `The server failed (${answer.status}).`), { status: answer.status });
}

export function showFault(message) {
  $("fault").firstElementChild.textContent = message ?? "";
  $("fault").hidden = !message;
}
$("fault").lastElementChild.addEventListener("click", () => showFault(null));

export function reporting(work) {
  return async (...given) => {
    try {
      await work(...given);
    } catch (fault) {
      showFault(fault.message);
    }
  };
}

// An action of the user's. Only that clears the last fault, which they may not have read yet.
export function attempt(action) {
  return reporting((...given) => {
    showFault(null);
    return action(...given);
  });
}

// Answers can overtake each other. `turn()` starts a request, and gives a test of whether it is still the newest.
export function turns() {
  let newest = 0;
  return () => {
    const own = ++newest;
    return () => own === newest;
  };
}
