// Small helpers. Text only ever enters the page as text nodes, never as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child !== null));
  return made;
}

export function select(properties, labels) {
  return element("select", properties, ...labels.map((label, at) => new Option(label, at)));
}

export const numberIn = (input) => (input.value === "" ? null : input.valueAsNumber);

// Rounded down, so that a confidence is never overstated.
export const percent = (share) => `${Math.floor(100 * share + 1e-9)}%`;

export function facts(lines) {
  const parts = lines.flatMap(([name, words, share]) => [
    element("dt", {}, name),
    element("dd", {}, share === undefined ? null : element("progress", { value: share, ariaHidden: true }), words),
  ]);
  return element("dl", {}, ...parts);
}

export function download(name, type, content) {
  const href = URL.createObjectURL(new Blob([content], { type }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10_000);
}
