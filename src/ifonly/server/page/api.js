// Requests to the service. The token lasts as long as the tab.

export const signIn = (token) => sessionStorage.setItem("token", token);
export const hasToken = () => Boolean(sessionStorage.getItem("token"));

export async function ask(path, body, signal) {
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${sessionStorage.getItem("token") ?? ""}` };
  const response = await fetch(path, { headers, signal, ...(body && { method: "POST", body: JSON.stringify(body) }) })
    .catch((error) => Promise.reject(signal?.aborted ? error : new Error("The service does not answer. Check that it is running.")));
  const content = await response.json();
  signal?.throwIfAborted();
  if (!response.ok) throw Object.assign(new Error(content.detail), { status: response.status });
  return content;
}

// Each call gives a new signal, and gives up the requests of the one before.
export function latest() {
  let controller;
  return () => {
    controller?.abort();
    controller = new AbortController();
    return controller.signal;
  };
}
