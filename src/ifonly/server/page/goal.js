// The outcome that is wanted. It changes only when the user changes it.

import { checkEnds, element, numberBox, select } from "./dom.js";

function classGoal(schema, parent) {
  const list = select({ id: "desired" }, ["Choose…", ...schema.classes.map(String)]);
  parent.replaceChildren(element("label", {}, "to ", element("span", { className: "unseen" }, "the outcome "), list));
  const get = () => schema.classes[list.value - 1] ?? null;
  return {
    get,
    set: (label) => (list.value = schema.classes.indexOf(label) + 1),
    check: () => true,
    met: (decision) => decision === get(),
    options: () => [["--desired", get()]],
  };
}

function rangeGoal(schema, parent) {
  const ends = schema.target.map(() => [numberBox({}), numberBox({})]);
  const labelled = (words, end) => element("div", {}, element("label", {}, words, end.box), end.fault);
  parent.replaceChildren(...schema.target.flatMap((name, at) => [labelled(`${name} at least `, ends[at][0]), labelled(`${name} at most `, ends[at][1])]));
  const pairs = () => schema.target.map((name, at) => [name, ends[at].map((end) => end.get())]);
  const given = () => pairs().filter(([, pair]) => pair.some((end) => end !== null));
  return {
    get: () => (given().length ? Object.fromEntries(given()) : null),
    set: (bounds) => schema.target.forEach((name, at) => ends[at].forEach((end, side) => (end.box.value = bounds?.[name]?.[side] ?? ""))),
    check: () => ends.map((pair) => checkEnds(...pair)).every(Boolean),
    met: (values) => pairs().every(([, [low, high]], at) => values[at] >= (low ?? -Infinity) && values[at] <= (high ?? Infinity)),
    options: () => given().flatMap(([name, pair]) => ["--at-least", "--at-most"].flatMap((option, side) => (pair[side] === null ? [] : [[option, `${name}=${pair[side]}`]]))),
  };
}

export const goalForm = (schema, parent) => (schema.classes ? classGoal : rangeGoal)(schema, parent);
