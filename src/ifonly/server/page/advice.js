// The decision, the advice and the reasons. Nothing stays on screen once the question has changed.

import { ask, latest } from "./api.js";
import { drawCurve } from "./curve.js";
import { byId, element, paragraph, percent } from "./dom.js";
import { asCommand } from "./files.js";
import { answerView, decisionView, reasonsView } from "./views.js";

const PAUSE = 150; // milliseconds, in which more may be typed

export function advicePanel(schema, setup, form, goal, apply) {
  const next = latest();
  const put = (id, ...children) => byId(id).replaceChildren(...children.filter(Boolean));
  const downloads = document.querySelectorAll("#advice-panel [id^=get-]");
  let shown = null; // the question, its rules, and its answers at each confidence

  function clear(words, className = "quiet") {
    shown = null;
    put("advice", paragraph(className, words));
    put("gist", words);
    ["reasons", "command", "all"].forEach((id) => put(id));
    byId("curve").replaceChildren();
    byId("download-trouble").hidden = true;
    downloads.forEach((button) => (button.disabled = true));
  }

  function fail(words) {
    next();
    clear(words, "warning");
    put("decision", paragraph("quiet", "No decision can be shown."));
    byId("result").ariaBusy = false;
  }

  // As the screen has it: a surer answer stands in where that is cheaper.
  const level = () => shown.levels[byId("confidence").value] ?? shown.levels[0];
  const question = () => ({ ...shown.question, confidence: level().asked });

  function slide() {
    const at = Number(byId("confidence").value);
    byId("confidence").ariaValueText = byId("asked").value = percent(setup.confidences[at] ?? 0);
    if (!shown) return;
    const [first] = level().answers;
    const found = first.status === "found";
    put("advice", ...level().answers.map((answer) => answerView(answer, apply)),
      first.status !== "already" && paragraph("quiet", setup.confidence_is, found && " Cost is the size of the change: 1 is a number's usual range, or one change of category."));
    put("gist", found ? first.sentence : first.status === "already" ? "This case has that outcome." : `No advice. ${first.why_not}`);
    put("command", asCommand(goal.options(), question()));
    put("all");
    byId("confidence-line").hidden = !setup.confidences.length || first.status === "already";
    if (setup.confidences.length) drawCurve(byId("curve"), setup.confidences, shown.levels.map((each) => each.answers[0].cost), at);
    downloads.forEach((button) => (button.disabled = button.id === "get-letter" && first.status === "already"));
  }

  async function update(asked) {
    const signal = next();
    clear("Searching…");
    byId("result").ariaBusy = byId("decision").ariaBusy = true;
    try {
      await new Promise((resume) => setTimeout(resume, PAUSE));
      const { line, derived, rules } = await ask("page/decision", asked, signal);
      form.describe(rules);
      form.show(derived);
      put("decision", ...decisionView(schema, line, (value) => asked.desired === null ? null : goal.met(value)));
      put("rules", ...(rules.statements.length ? rules.statements : ["There are none, so advice may change any value."]).map((words) => element("li", {}, words)));
      byId("decision").ariaBusy = false;
      if (asked.desired === null) {
        clear(schema.classes ? "Choose the outcome that is wanted." : "Type a bound, to say which outcome is wanted.", "warning");
      } else {
        asked = { ...asked, case: form.values() };
        const reasons = schema.plausibility ? ask("page/reasons", asked, signal).catch(() => []) : [];
        shown = { question: asked, rules: rules.file, levels: await ask("page/advice", asked, signal) };
        slide();
        const why = await reasons;
        signal.throwIfAborted();
        put("reasons", ...reasonsView(why));
      }
      byId("result").ariaBusy = false;
    } catch (error) {
      if (!signal.aborted) fail(error.message);
    }
  }

  return { update, fail, slide, question: () => shown && question(), rules: () => shown.rules };
}
