// Asking for an explanation, following its job, and showing it.

import { bars } from "./bars.js";
import { $, ask, attempt, element, percent, picture, say, turns } from "./page.js";

const MILLISECONDS_BETWEEN_LOOKS = 250;
const pause = () => new Promise((done) => setTimeout(done, MILLISECONDS_BETWEEN_LOOKS));
const unbroken = (rule) => rule.replace(/ ([>≤]) /g, "\u00a0$1\u00a0");
const none = (tag) => element(tag, { class: "quiet" }, "None was found.");
const called = (src, alt, name) => element("figure", {}, picture(src, alt), element("figcaption", {}, `Called ${name}`));

function showProgress({ state, ahead, calls, expected_calls: expected }) {
  const counted = state === "running" && calls > 0 && calls < expected;
  if (counted) $("progress").value = calls / expected;
  else $("progress").removeAttribute("value");
  const scored = `${calls.toLocaleString("en")}${counted ? ` of about ${expected.toLocaleString("en")}` : ""}`;
  $("progress-text").textContent =
    state === "waiting" && ahead ? `Waiting behind ${ahead} more` : calls ? `${scored} images scored` : "Working…";
}

function showSynthetic({ synthetic, target }) {
  $("exemplars-title").textContent = `Exemplars, which the model calls ${target}`;
  const exemplars = synthetic.exemplars.map((src, index) => picture(src, `Exemplar ${index + 1}`));
  $("exemplars").replaceChildren(...(exemplars.length ? exemplars : [none("p")]));
  const [counter] = synthetic.counter_exemplars;
  $("counter-exemplar").replaceChildren(counter ? called(counter.picture, "Counter-exemplar", counter.predicted) : none("p"));
  $("reconstruction").replaceChildren(called(synthetic.reconstruction, "Reconstruction", synthetic.reconstruction_class));
}

function showRules({ rules, target, synthetic }) {
  const counts = Object.entries(rules.neighbourhood).sort((first, second) => second[1] - first[1]);
  const total = counts.reduce((sum, [, count]) => sum + count, 0);
  const rows = counts.map(([name, count]) => ({ name, share: count / total, figures: [String(count)] }));
  $("neighbourhood").replaceChildren(bars(rows, target, ["Images"]));
  $("rule").textContent = unbroken(rules.rule);
  $("rule-help").textContent = synthetic
    ? "Over the autoencoder's latent features. Every exemplar satisfies it."
    : "Over the image's segments. The overlay colours those that it names.";
  const others = rules.counter_rules.map((rule) => element("li", { class: "rule" }, element("code", {}, unbroken(rule))));
  $("counter-rules").replaceChildren(...(others.length ? others : [none("li")]));
}

function summary({ target, rules, strongest, fidelity, fidelity_heldout: heldOut }, title) {
  const made = `${title} for ${target}. The map's strongest value is ${strongest.toPrecision(2)}.`;
  if (fidelity === null) return made;
  const figure = (value) => (value === null ? "–" : rules ? percent(value) : value.toFixed(2));
  return rules
    ? `${made} Its tree agrees with the model on ${figure(fidelity)} of its own neighbours and ${figure(heldOut)} of held-out ones.`
    : `${made} Its surrogate's R² is ${figure(fidelity)} on its own samples and ${figure(heldOut)} on held-out ones.`;
}

// Gives a function that starts afresh on an image, or on none.
export function startExplanations(about) {
  const offers = new Map(about.explainers.map((offer) => [offer.name, offer]));
  const turn = turns();
  let image = null;
  let running = null;

  function show(found) {
    $("overlay").hidden = $("legend").hidden = $("opacity").disabled = !found;
    $("explained").textContent = found ? summary(found, offers.get(found.explainer).title) : "";
    $("notes").replaceChildren(...(found?.notes ?? []).map((note) => element("li", { class: "note" }, note)));
    $("notes").hidden = !found?.notes.length;
    $("synthetic").hidden = !found?.synthetic;
    $("rules").hidden = !found?.rules;
    if (!found) return;
    $("overlay").src = found.overlay;
    [$("legend").firstChild.textContent, $("legend").lastChild.textContent] = found.legend;
    if (found.synthetic) showSynthetic(found);
    if (found.rules) showRules(found);
  }

  function stop() {
    turn();
    if (running) ask("DELETE", `jobs/${running}`).catch(() => {}); // it expires in any case
    running = null;
    $("running").hidden = true;
  }

  async function explain() {
    stop();
    const newest = turn();
    let job = await ask("POST", `images/${image.id}/explain`, { explainer: $("explainer").value, target: $("target").value });
    if (!newest()) return ask("DELETE", `jobs/${job.id}`);
    running = job.id;
    $("running").hidden = false;
    try {
      while (job.state === "waiting" || job.state === "running") {
        showProgress(job);
        await pause();
        if (newest()) job = await ask("GET", `jobs/${job.id}`);
        if (!newest()) return;
      }
      if (job.fault) throw new Error(job.fault);
      show(job.result);
    } catch (fault) {
      if (newest()) throw fault;
    } finally {
      if (newest()) stop();
    }
  }

  function showUsable() {
    const { title, missing } = offers.get($("explainer").value);
    say($("unusable"), missing && `${title} cannot be used. ${missing}`);
    $("start").disabled = Boolean(missing);
  }
  function showOpacity() {
    $("overlay").style.opacity = $("opacity").value / 100;
    $("opacity-value").value = `${$("opacity").value}%`;
  }

  for (const { name, title, missing } of offers.values()) {
    $("explainer").append(new Option(missing ? `${title} (unavailable)` : title, name, false, name === about.explainer));
  }
  $("target").append(...about.classes.map((name) => new Option(name, name)));
  $("explainer").addEventListener("change", showUsable);
  $("opacity").addEventListener("input", showOpacity);
  $("cancel").addEventListener("click", stop);
  addEventListener("pagehide", stop);
  $("explain").addEventListener("submit", (event) => {
    event.preventDefault();
    attempt(explain)();
  });
  showUsable();
  showOpacity();

  return (opened) => {
    stop();
    show(null);
    image = opened;
    if (image) $("target").value = image.prediction.predicted;
  };
}
