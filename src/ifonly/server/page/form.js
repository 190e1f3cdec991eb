// The case's values and the rules on them, as a form.

import { element, numberIn, select } from "./dom.js";

const DIRECTIONS = [undefined, "up", "down"];

function numberField(column, id) {
  const step = column.decimals ? `1e-${column.decimals}` : "1";
  const box = element("input", { id, type: "number", step: "any", placeholder: "missing" });
  const slider = element("input", {
    type: "range", min: column.min, max: column.max, step, ariaLabel: `Slide ${column.name}`,
    tabIndex: -1, // the box beside it takes the arrow keys
  });
  slider.addEventListener("input", () => (box.value = slider.value));
  box.addEventListener("input", () => (slider.value = box.value));
  const limits = Object.entries({ min: "At least", max: "At most", max_change: "Changes by at most" }).map(
    ([key, label]) => [key, label, element("input", { type: "number", step: "any", ariaLabel: `${column.name}: ${label}` })],
  );
  return {
    inputs: [box, slider],
    limits: limits.map(([, label, input]) => element("label", {}, `${label} `, input)),
    get: () => numberIn(box),
    set: (value) => (slider.value = box.value = value ?? ""),
    rule: () => Object.fromEntries(limits.map(([key, , input]) => [key, numberIn(input) ?? undefined])),
  };
}

function categoryField(column, id) {
  const labels = column.categories;
  const list = select({ id }, [...labels.map(String), "(missing)"]);
  const boxes = labels.map(() => element("input", { type: "checkbox", checked: true }));
  const allowed = () => labels.filter((_, at) => boxes[at].checked);
  return {
    inputs: [list],
    limits: [
      element("fieldset", {}, element("legend", {}, `${column.name} may become`),
        ...boxes.map((box, at) => element("label", {}, box, ` ${labels[at]}`))),
    ],
    get: () => labels[list.value] ?? null,
    set: (value) => (list.value = value === null ? labels.length : labels.indexOf(value)),
    rule: () => (allowed().length < labels.length ? { allowed: allowed() } : {}),
  };
}

function field(column, at) {
  const id = `column-${at}`;
  const own = (column.kind === "number" ? numberField : categoryField)(column, id);
  const lock = element("input", { type: "checkbox", ariaLabel: `Lock ${column.name}` });
  const direction = select({ ariaLabel: `${column.name}: Direction` }, ["up or down", "only up", "only down"]);
  const hasDirection = column.kind === "number" || column.ordered;
  const limits = element("div", { className: "limits", hidden: true }, ...own.limits,
    hasDirection ? element("label", {}, "Goes ", direction) : null);
  const opener = element("button", { type: "button", ariaLabel: `Limits on ${column.name}`, ariaExpanded: false }, "Limits");
  opener.addEventListener("click", () => (opener.ariaExpanded = !(limits.hidden = !limits.hidden)));
  const rule = () => JSON.parse(JSON.stringify({ ...own.rule(), direction: DIRECTIONS[direction.value] }));
  limits.addEventListener("input", () => (opener.textContent = Object.keys(rule()).length ? "Limits ✓" : "Limits"));
  const node = element("div", { className: "field" },
    element("label", { htmlFor: id }, column.name),
    element("span", { className: "value" }, ...own.inputs),
    element("label", { className: "lock" }, lock, " Lock"), opener, limits);
  return { ...own, name: column.name, node, rule, locked: () => lock.checked };
}

// A column that only the user's own model reads.
function extraField(name, at) {
  const box = element("input", { id: `extra-${at}`, placeholder: "missing" });
  const node = element("div", { className: "field" }, element("label", { htmlFor: box.id }, name), element("span", { className: "value" }, box));
  return { name, node, get: () => box.value || null, set: (value) => (box.value = value ?? ""), rule: () => ({}), locked: () => false };
}

export function caseForm(schema, parent) {
  const fields = [...schema.columns.map(field), ...schema.extra_columns.map(extraField)];
  parent.replaceChildren(...fields.map((each) => each.node));
  const closed = (each) => each.locked() || each.rule().allowed?.length === 0;
  return {
    values: () => Object.fromEntries(fields.map((each) => [each.name, each.get()])),
    show: (values) => fields.forEach((each) => each.set(Object.hasOwn(values, each.name) ? values[each.name] : null)),
    rules: () => ({
      fixed: fields.filter(closed).map((each) => each.name),
      columns: Object.fromEntries(
        fields.filter((each) => !closed(each) && Object.keys(each.rule()).length).map((each) => [each.name, each.rule()]),
      ),
    }),
  };
}

// JSON's strings, numbers and lists are TOML's too.
export function asToml({ columns, ...top }) {
  const lines = (table) => Object.entries(table).filter(([, value]) => value !== null)
    .map(([key, value]) => `${key} = ${JSON.stringify(value)}\n`).join("");
  const sections = Object.entries(columns).map(([name, rule]) => `\n[columns.${JSON.stringify(name)}]\n${lines(rule)}`);
  return lines(top) + sections.join("");
}
