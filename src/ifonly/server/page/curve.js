// The cost against the confidence, under the slider's stops. A cost is null where there is no answer.

import { percent } from "./dom.js";

function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
  made.textContent = text;
  return made;
}

export function drawCurve(svg, confidences, costs, chosen) {
  const most = Math.max(...costs.map((cost) => cost ?? 0)) || 1;
  const x = (at) => 18 + (364 * at) / Math.max(1, costs.length - 1);
  const y = (cost) => 74 - (52 * (cost ?? 0)) / most;
  const said = (cost) => (cost === undefined ? "…" : (cost?.toFixed(2) ?? "none"));
  const points = costs.flatMap((cost, at) => (cost == null ? [] : [`${x(at)},${y(cost)}`]));
  svg.replaceChildren(shape("path", { class: "axis", d: "M0 76H400" }), shape("polyline", { points: points.join(" ") }), ...costs.flatMap((cost, at) => [
    shape("text", { x: x(at), y: 91, class: at === chosen ? "chosen" : "" }, percent(confidences[at])),
    shape("text", { x: x(at), y: y(cost) - 9, class: at === chosen ? "chosen" : "" }, said(cost)),
    ...(cost == null ? [] : [shape("circle", { cx: x(at), cy: y(cost), r: at === chosen ? 6 : 3 })]),
  ]));
  svg.ariaLabel = `Cost: ${costs.map((cost, at) => `${said(cost)} at ${percent(confidences[at])}`).join(", ")}`;
}
