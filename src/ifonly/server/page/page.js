// Keeps the decision and the advice in step with the form.

import { byId, download, element, facts, numberIn, percent, select } from "./dom.js";
import { asToml, caseForm } from "./form.js";

let token = "";

async function ask(path, body) {
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${token}` };
  const response = await fetch(path, body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers });
  const content = await response.json();
  if (!response.ok) throw Object.assign(new Error(content.detail), { status: response.status });
  return content;
}

// One request at a time. Edits made meanwhile are sent together, and a stale reply is never shown.
function following(panel, request, show) {
  let busy = false;
  let stale = false;
  return async () => {
    stale = true;
    if (busy) return;
    panel.ariaBusy = busy = true;
    while (stale) {
      stale = false;
      const view = await request().then((reply) => (stale ? [] : show(reply)))
        .catch((error) => [element("p", { className: "warning" }, error.message)]);
      if (!stale) panel.replaceChildren(...view);
    }
    panel.ariaBusy = busy = false;
  };
}

function goalForm(schema) {
  if (schema.classes) {
    const others = schema.classes.length === 2 ? ["the other decision"] : [];
    const list = select({ id: "desired" }, [...others, ...schema.classes.map(String)]);
    byId("goal").replaceChildren(element("label", {}, "To get ", list));
    return () => schema.classes[list.value - others.length] ?? null;
  }
  const ends = schema.target.map(() => [0, 1].map(() => element("input", { type: "number", step: "any" })));
  byId("goal").replaceChildren(...schema.target.flatMap((name, at) => [
    element("label", {}, `${name} at least `, ends[at][0]),
    element("label", {}, `${name} at most `, ends[at][1]),
  ]));
  return () => {
    const pairs = schema.target.map((name, at) => [name, ends[at].map(numberIn)]);
    const given = pairs.filter(([, pair]) => pair.some((end) => end !== null));
    if (!given.length) throw new Error("Type a bound above, to say which outcome you want.");
    return Object.fromEntries(given);
  };
}

function votes(schema, confidence) {
  const count = schema.checking_draws;
  return confidence === null ? [] : [["Confidence", `${percent(confidence)}: ${Math.round(confidence * count)} of ${count} ${schema.draws}`, confidence]];
}

const short = (value) => String(Number(value.toPrecision(4)));
const outputKey = (schema, key, name) => (schema.target.length > 1 ? `${key}_${name}` : key);

function decisionView(schema, line) {
  if (!schema.classes) {
    return schema.target.flatMap((name) => {
      const [mean, doubt, noise] = ["prediction", "epistemic", "aleatoric"].map((key) => line[outputKey(schema, key, name)]);
      return [
        element("p", { className: "verdict" }, `${name} = ${short(mean)}`),
        facts([["Model's doubt", `± ${short(Math.sqrt(doubt))}`], ["Outcome's noise", `± ${short(Math.sqrt(noise))}`]]),
      ];
    });
  }
  const spread = schema.checking_draws ? ` ± ${Math.sqrt(line.epistemic).toFixed(2)}` : "";
  const probability = line.probability === null ? [] : [["Probability", line.probability.toFixed(2) + spread, line.probability]];
  return [element("p", { className: "verdict" }, `${schema.target[0]} = ${line.prediction}`), facts([...probability, ...votes(schema, line.confidence)])];
}

function answerView(schema, answer, apply) {
  if (answer.status !== "found") {
    const opening = answer.status === "already" ? "The case gets this outcome already. " : "";
    return element("p", { className: "warning" }, opening + answer.reason);
  }
  const cells = answer.cells
    .map((cell) => ({ ...schema.columns.find(({ name }) => name === cell.column), ...cell }))
    .sort((one, other) => Boolean(one.derived) - Boolean(other.derived))
    .map(({ column, label = column, unit, derived, ...cell }) => {
      const said = (value) => (value === null ? "missing" : [value, unit ?? []].flat().join(" "));
      return element("li", {}, `${derived ? `so ${label}` : `${label}:`} ${said(cell.old)} → `, element("b", {}, said(cell.new)));
    });
  const figures = [...votes(schema, answer.confidence), ["Cost", answer.cost.toFixed(2)]];
  if (answer.plausibility !== null) figures.push(["Plausibility", `${answer.plausibility.toFixed(2)} (0.5 is typical)`]);
  const button = element("button", { type: "button", onclick: () => apply(answer.counterfactual) }, "Try these values");
  return element("div", { className: "answer" }, element("ul", {}, ...cells), facts(figures),
    answer.reason ? element("p", { className: "quiet" }, answer.reason) : null, button);
}

// The costs met so far, while only the confidence changes.
function priceList() {
  let about = "";
  let costs = new Map();
  return ({ confidence, ...rest }, { cost, status }) => {
    if (about !== JSON.stringify(rest)) [about, costs] = [JSON.stringify(rest), new Map()];
    if (status !== "already") costs.set(confidence, cost);
    const max = Math.max(...costs.values());
    const lines = [...costs].sort(([one], [other]) => one - other).map(([level, value]) => element("tr", {},
      element("td", {}, percent(level)),
      element("td", {}, ...(value === null ? ["no answer"] : [element("progress", { max, value, ariaHidden: true }), value.toFixed(2)]))));
    byId("prices").tBodies[0].replaceChildren(...lines);
    byId("prices").hidden = lines.length < 2;
  };
}

function open(schema, cases) {
  byId("title").textContent = `What would change ${schema.target.join(", ")}?`;
  byId("quality").textContent = schema.quality.join(" ");
  byId("warnings").replaceChildren(...schema.warnings.map((words) => element("p", { className: "warning" }, `Warning: ${words}`)));
  byId("draws").textContent = schema.draws;
  byId("picker").hidden = !cases.length;
  byId("row").max = cases.length - 1;
  byId("confidence-line").hidden = !schema.checking_draws;
  byId("confidence").max = Math.min(99, Math.floor(100 - 100 / Math.max(2, schema.checking_draws)));
  byId("plausible").disabled = !(byId("plausible").checked = schema.plausibility);

  const form = caseForm(schema, byId("fields"));
  const desired = goalForm(schema);
  const notePrice = priceList();
  const typical = Object.fromEntries(schema.columns.map((column) => [column.name, column.typical]));
  const rules = () => ({ ...form.rules(), max_columns: numberIn(byId("most")) });
  const question = () => ({
    cases: [form.values()],
    desired: desired(),
    rules: rules(),
    confidence: schema.checking_draws ? byId("confidence").value / 100 : null,
    count: Number(byId("count").value),
    plausible: byId("plausible").checked,
  });

  const predict = following(byId("decision"), () => ask("v1/predict", { cases: [form.values()] }), (reply) => decisionView(schema, reply.predictions[0]));
  const advise = following(byId("advice"), async () => ask("v1/explain", question()), (reply) => {
    notePrice(question(), reply.answers[0]);
    return reply.answers.map((answer) => answerView(schema, answer, (values) => {
      byId("advice-panel").focus({ preventScroll: true }); // the button is about to go
      show(values);
    }));
  });
  const update = () => {
    byId("asked").value = `${byId("confidence").value}%`;
    predict();
    advise();
  };
  const show = (values) => {
    form.show(values);
    update();
  };
  const pick = () => show(cases[byId("row").value] ?? cases[0] ?? typical);

  byId("fields").addEventListener("input", update);
  byId("advice-panel").addEventListener("input", update);
  byId("row").addEventListener("input", () => cases[byId("row").value] && pick());
  byId("reset").addEventListener("click", pick);
  byId("get-rules").onclick = () => download("rules.toml", "application/toml", asToml(rules()));
  byId("get-result").onclick = reporting(async () => download("result.json", "application/json", JSON.stringify(await ask("v1/explain", question()), null, 1)));
  byId("get-report").onclick = reporting(async () => download("report.html", "text/html", (await ask("page/report", question())).html));
  byId("main").hidden = false;
  pick();
}

function reporting(action) {
  return async () => {
    byId("trouble").hidden = true;
    await action().catch((error) => {
      byId("sign-in").hidden = error.status !== 401;
      byId("trouble").textContent = error.status === 401 ? "That is not the token." : error.message;
      byId("trouble").hidden = error.status === 401 && !token;
      if (!byId("trouble").hidden) byId("trouble").scrollIntoView();
    });
  };
}

const start = reporting(async () => {
  open(await ask("v1/schema"), await ask("page/cases"));
  byId("sign-in").hidden = true;
});

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  token = byId("token").value;
  start();
});
start();
