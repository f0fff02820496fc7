// Calls to the server. Each gives its JSON, or throws an error with a sentence to show.

export const get = (path, fields = {}, signal = null) =>
  call(`${path}?${filled(new URLSearchParams(), fields)}`, { signal });

export const post = (path, fields, signal = null) =>
  call(path, { method: "POST", body: filled(new FormData(), fields), signal });

/** The revision is in the address only so that the browser looks again after a run. */
export const thumbnail = (key, index, size = "small") =>
  `api/images/${encodeURIComponent(key)}/thumbnail?size=${size}&revision=${index.revision}`;

/** Returns a function that gives a new signal, and aborts the calls that had the last one. */
export function superseding() {
  let controller;
  return () => {
    controller?.abort();
    controller = new AbortController();
    return controller.signal;
  };
}

export const pause = (seconds) => new Promise((resume) => setTimeout(resume, seconds * 1000));

/** Has the browser save what the server answers to a form, as a file of this name. */
export async function download(path, fields, name) {
  const response = await send(path, { method: "POST", body: filled(new FormData(), fields) });
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  pause(60).then(() => URL.revokeObjectURL(href));
}

const call = async (path, options) => (await send(path, options)).json();

async function send(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("The server does not answer.");
  });
  if (response.ok) return response;
  if (response.status === 401) location.reload();
  const { detail } = await response.json().catch(() => ({}));
  const error = new Error(detail ?? `The server failed with status ${response.status}.`);
  throw Object.assign(error, { status: response.status });
}

function filled(form, fields) {
  for (const [name, values] of Object.entries(fields)) {
    for (const value of [values].flat()) if (value) form.append(name, value);
  }
  return form;
}
