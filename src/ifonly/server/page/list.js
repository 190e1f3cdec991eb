// The cases that the service offers, with a search and a filter.

import { byId, element, rounded } from "./dom.js";

const MOST_SHOWN = 50;

export function caseList(cases, goal, pick) {
  const wide = matchMedia("(min-width: 76rem)");
  const declined = ({ decision }) => decision !== null && goal.get() !== null && !goal.met(decision);
  const said = (decision) => (decision === null ? "no decision" : Array.isArray(decision) ? decision.map(rounded).join(", ") : String(decision));
  let [current, drawn] = [null, ""];

  function draw(row = current) {
    current = row;
    const words = byId("search").value.trim().toLowerCase();
    byId("only-declined").disabled = goal.get() === null;
    const filtered = byId("only-declined").checked && goal.get() !== null;
    const rows = [...cases.keys()].filter((at) => cases[at].name.toLowerCase().includes(words) && (!filtered || declined(cases[at])));
    // An exact id comes first, however many others hold it.
    const shown = [...new Set([...rows.filter((at) => cases[at].name.toLowerCase().endsWith(` ${words}`)), ...rows])].slice(0, MOST_SHOWN);
    byId("list-count").textContent = `${rows.length.toLocaleString("en")} of ${cases.length.toLocaleString("en")} cases`
      + (rows.length > MOST_SHOWN ? `; the first ${MOST_SHOWN} are shown.` : ".");
    // Drawing the same list again would take the focus from it.
    if (drawn !== (drawn = JSON.stringify([shown, goal.get()]))) byId("list").replaceChildren(...shown.map(item));
    byId("list").querySelectorAll("button").forEach((button) => (button.ariaCurrent = Number(button.value) === current));
  }

  function item(row) {
    const tone = declined(cases[row]) ? "tag bad" : "tag";
    const onclick = () => {
      if (!wide.matches) byId("list-panel").open = false;
      byId("advice-panel").focus({ preventScroll: true });
      pick(row);
    };
    return element("li", {}, element("button", { type: "button", value: row, onclick }, cases[row].name, " ", element("span", { className: tone }, said(cases[row].decision))));
  }

  byId("list-panel").open = wide.matches;
  byId("list-panel").addEventListener("input", () => draw());
  byId("search").addEventListener("keydown", (event) => event.key === "Enter" && byId("list").querySelector("button")?.click());
  return { draw, firstDeclined: () => Math.max(0, cases.findIndex(declined)) };
}
