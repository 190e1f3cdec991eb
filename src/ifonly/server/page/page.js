// Wires the page together. What is set on it lives in the history's state, and never in the address.

import { advicePanel } from "./advice.js";
import { ask, hasToken, latest, signIn } from "./api.js";
import { byId, element, numberBox, paragraph } from "./dom.js";
import { asCsv, asToml, download } from "./files.js";
import { caseForm } from "./form.js";
import { goalForm } from "./goal.js";
import { caseList } from "./list.js";
import { gapsView, plansView } from "./views.js";

const MOST_UNSEARCHED = 20;
const LARGEST_RULES_FILE = 200_000;

function describeModel(schema, setup) {
  byId("title").textContent = `What would change ${schema.target.join(", ")}?`;
  byId("quality").textContent = setup.quality;
  byId("warnings").replaceChildren(...schema.warnings.map((words) => paragraph("warning", `Warning: ${words}`)));
  byId("list-panel").hidden = byId("all-panel").hidden = !setup.cases.length;
  byId("finder").hidden = schema.columns.length <= MOST_UNSEARCHED;
  byId("confidence").max = setup.confidences.length - 1;
  byId("confidence").value = setup.confidences.findLastIndex((level) => level <= 0.9);
  byId("plausible").disabled = !(byId("plausible").checked = schema.plausibility);
  byId("by").replaceChildren(...schema.columns.map(({ name, label = name }) => new Option(label, name)));
}

async function open(schema, setup) {
  describeModel(schema, setup);
  const form = caseForm(schema, byId("fields"));
  const goal = goalForm(schema, byId("goal"));
  const most = numberBox({ placeholder: "any" });
  const list = caseList(setup.cases, goal, (row) => pick(row).catch((error) => advice.fail(error.message)));
  const advice = advicePanel(schema, setup, form, goal, (values) => change({ ...origin, before: values }, values));
  const columns = JSON.stringify([schema.columns.map((column) => column.name), setup.cases.length]);
  const [nextCase, nextOverview] = [latest(), latest()];
  let origin; // the case's row, its own values, and those that the edits started from
  let upload = null;
  let saving;

  const question = () => ({
    row: origin.row, before: origin.before, case: form.values(), desired: goal.get(), uploaded: upload?.rules,
    rules: { ...form.rules(), max_columns: most.get() }, count: Number(byId("count").value),
    plausible: byId("plausible").checked, ranges: byId("ranges").checked,
  });
  const state = () => ({ columns, origin, upload, question: question(), level: byId("confidence").value });
  const isSound = () => [form.check(), goal.check(), most.check((count) => (count < 1 || count % 1) && "Type a whole number from 1 on.")].every(Boolean);

  // Browsers limit how often the history may be written.
  function save(now) {
    clearTimeout(saving);
    if (!now) saving = setTimeout(() => save(true), 100);
    else if (origin && isSound()) history.replaceState(state(), "");
  }

  function update() {
    nextOverview();
    form.markEdits(origin.values);
    list.draw(origin.row);
    const edited = document.querySelector(".field.edited") ? ", as edited" : "";
    byId("case-name").textContent = (setup.cases[origin.row]?.name ?? "A typical case") + edited;
    byId("drop-upload").hidden = !upload;
    byId("drop-upload").textContent = `Remove ${upload?.name}`;
    advice.slide();
    if (!isSound()) return advice.fail("Correct the marked field to get a decision and advice.");
    save();
    advice.update(question());
  }

  // A step that Back undoes.
  function change(next, values) {
    const isFirst = !origin;
    save(true);
    origin = next;
    form.show(values);
    if (!isFirst) {
      history.pushState(state(), "");
      if (byId("advice").contains(document.activeElement)) byId("advice-panel").focus({ preventScroll: true });
    }
    update();
  }

  async function pick(row) {
    const typical = Object.fromEntries(schema.columns.map((column) => [column.name, column.typical]));
    const signal = nextCase();
    const own = setup.cases.length ? await ask("page/case", { row, uploaded: upload?.rules }, signal).catch((error) => (signal.aborted ? null : Promise.reject(error))) : typical;
    if (!own) return;
    const values = { ...Object.fromEntries(Object.keys(form.values()).map((name) => [name, null])), ...own };
    change({ row, values, before: values }, values);
  }

  async function restore(kept) {
    clearTimeout(saving);
    ({ origin, upload } = kept);
    const { question: asked } = kept;
    form.describe(upload?.said ?? setup.rules);
    form.show(asked.case);
    form.setRules(asked.rules);
    goal.set(asked.desired);
    most.box.value = asked.rules.max_columns ?? "";
    byId("count").value = asked.count;
    byId("plausible").checked = asked.plausible;
    byId("ranges").checked = asked.ranges;
    byId("confidence").value = kept.level;
    update();
  }

  async function addRules([file]) {
    byId("upload-fault").textContent = "";
    try {
      if (file.size > LARGEST_RULES_FILE) throw new Error(`It is over the limit of ${LARGEST_RULES_FILE.toLocaleString("en")} bytes.`);
      upload = { name: file.name, ...(await ask("page/rules", { file: await file.text() })) };
      form.describe(upload.said);
      if (setup.cases.length) {
        const own = await ask("page/case", { row: origin.row, uploaded: upload.rules });
        const added = Object.fromEntries(Object.entries(own).filter(([name]) => !Object.hasOwn(origin.values, name)));
        origin = { row: origin.row, values: { ...origin.values, ...added }, before: { ...origin.before, ...added } };
        form.show(added);
      }
      update();
    } catch (error) {
      byId("upload-fault").textContent = `${file.name} was not added. ${error.message}`;
    }
    byId("upload").value = "";
  }

  async function overview(path, view) {
    const [signal, asked] = [nextOverview(), advice.question()];
    byId("all").replaceChildren(paragraph("quiet", asked ? "Searching all the cases. This may take half a minute." : "Get advice for one case first."));
    if (!asked) return;
    const parts = await ask(path, { ...asked, by: byId("by").value }, signal).then(view, (error) => [paragraph("warning", error.message)]);
    if (!signal.aborted) byId("all").replaceChildren(...parts);
  }

  const downloads = {
    rules: () => ["rules.toml", "application/toml", asToml(advice.rules())],
    case: () => ["case.csv", "text/csv", asCsv(advice.question().case)],
    result: async () => ["result.json", "application/json", JSON.stringify(await ask("page/result", advice.question()), null, 1)],
    report: async () => ["report.html", "text/html", await ask("page/report", advice.question())],
    letter: () => ask("page/letter", advice.question()).then(({ name, page }) => [name, "text/html", page]),
  };
  for (const [name, make] of Object.entries(downloads)) {
    byId(`get-${name}`).onclick = () => Promise.resolve(make()).then((file) => download(...file), (error) => {
      Object.assign(byId("download-trouble"), { hidden: false, textContent: error.message });
    });
  }
  byId("options").append(element("div", {}, element("label", {}, "Most values changed ", most.box), most.fault));
  ["fields", "goal", "options"].forEach((id) => byId(id).addEventListener("input", update));
  byId("confidence").oninput = () => [nextOverview(), advice.slide(), save()];
  byId("find").oninput = () => form.find(byId("find").value);
  byId("reset").onclick = () => change({ ...origin, before: origin.values }, origin.values);
  byId("upload").onchange = () => byId("upload").files.length && addRules(byId("upload").files);
  byId("drop-upload").onclick = () => [(upload = null), byId("upload").focus(), update()];
  byId("get-plans").onclick = () => overview("page/plans", plansView);
  byId("get-gaps").onclick = () => overview("page/gaps", gapsView);
  addEventListener("popstate", (event) => event.state?.columns === columns && restore(event.state));
  addEventListener("beforeunload", () => save(true));

  form.describe(setup.rules);
  goal.set(setup.desired);
  byId("main").hidden = false;
  await (history.state?.columns === columns ? restore(history.state) : pick(list.firstDeclined()));
}

async function start() {
  try {
    await open(await ask("v1/schema"), await ask("page/setup"));
    byId("sign-in").hidden = byId("trouble").hidden = true;
  } catch (error) {
    byId("sign-in").hidden = error.status !== 401;
    byId("trouble").textContent = error.status === 401 ? "That is not the token." : error.message;
    byId("trouble").hidden = error.status === 401 && !hasToken();
  }
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  signIn(byId("token").value);
  start();
});
start();
