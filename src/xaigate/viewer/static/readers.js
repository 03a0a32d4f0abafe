// The reader study's page. It holds no state but the reader's key: the server says what comes next.

import { $, ask, attempt, element, picture } from "./page.js";
import { halves, pictures, stage, STEPS } from "./steps.js";

const STEPS_A_QUESTION = Object.keys(STEPS).length;
const GROUPS = { age: "Age", education: "Highest education", field: "Field" };
const trial = new URLSearchParams(location.search).has("scripted");
const KEPT_AS = trial ? "scripted reader" : "reader"; // so that a trial is never taken up by a real reader
let key = localStorage.getItem(KEPT_AS);
const askAsReader = (method, path, body) => ask(method, path, body, { "X-Reader": key });
const paragraph = (text) => element("p", {}, text);

function remember(given) {
  key = given;
  if (key) localStorage.setItem(KEPT_AS, key);
  else localStorage.removeItem(KEPT_AS);
}

function form(attributes, parts, action, submit) {
  const button = element("button", { class: "main" }, action);
  const made = element("form", attributes, ...parts, button);
  made.addEventListener("submit", async (event) => {
    event.preventDefault();
    button.disabled = true;
    await attempt(submit)(Object.fromEntries(new FormData(made)));
    button.disabled = false;
  });
  return made;
}

function showSheet([title, ...parts], action, submit) {
  const heading = element("h2", { tabindex: -1 }, title);
  $("sheet").replaceChildren(form({ class: "card" }, [heading, ...parts], action, submit));
  heading.focus();
  scrollTo(0, 0);
}

function showFrame(standing) {
  const { step, questions, scripted } = standing ?? { scripted: trial };
  $("scripted").hidden = !scripted;
  $("leaving").hidden = $("progress").hidden = !standing;
  $("key").textContent = key;
  $("place").textContent = step ? `Question ${step.question} of ${questions}, step ${step.step} of ${STEPS_A_QUESTION}` : "";
  $("progress").value = step ? (step.question - 1 + (step.step - 1) / STEPS_A_QUESTION) / questions : 1;
}

async function showConsent() {
  remember(null);
  const study = await ask("GET", "study");
  const groups = Object.entries(GROUPS).map(([name, title]) => {
    const options = [new Option("Prefer not to say", ""), ...study.groups[name].map((group) => new Option(group, group))];
    return element("label", { class: "field" }, title, element("select", { name }, ...options));
  });
  const agreed = element("input", { type: "checkbox", required: true });
  const parts = [
    "Before you begin",
    element("p", { class: "consent" }, study.consent),
    element("label", { class: "inline" }, agreed, element("strong", {}, "I have read this and agree to take part.")),
    element("fieldset", {}, element("legend", {}, "About you"), element("div", { class: "fields" }, ...groups)),
  ];
  showFrame(null);
  showSheet(parts, "Begin", async (given) => {
    const told = Object.fromEntries(Object.entries(given).filter(([, group]) => group));
    remember((await ask("POST", "readers", { consent: agreed.checked, scripted: trial, ...told })).key);
    await resume();
  });
  const code = element("input", { type: "text", name: "code", required: true, autocomplete: "off", pattern: "\\s*[0-9a-f]{32}\\s*" });
  const again = form({ class: "fields" }, [element("label", { class: "field" }, "Your code", code)], "Go on", async (given) => {
    key = given.code.trim();
    await resume();
    remember(key);
  });
  $("sheet").append(element("details", { class: "quiet again" }, element("summary", {}, "I have begun already"), again));
}

function showOverview(standing) {
  const classes = standing.overview.map((examples) =>
    element("div", { class: "stack" }, element("h3", {}, examples.name), pictures(examples, "Example", "three")),
  );
  const task = paragraph(
    `There are ${standing.questions} questions of four steps. You classify an image with the help of examples. Then you ` +
      "rate the classifier's answer for another image, without and with its explanation, and last the explanation " +
      "itself. You are not told whether you were right, and cannot go back.",
  );
  const shown = classes.length ? [paragraph("These are real images of each class:"), element("div", { class: "overview" }, ...classes)] : [];
  showSheet(["What you will do", task, ...shown], "Start", () => showStep(standing.step));
}

function showStep(step) {
  showSheet(STEPS[step.step](step), "Next", async ({ choice, ...ratings }) => {
    const numbers = Object.fromEntries(Object.entries(ratings).map(([name, value]) => [name, Number(value)]));
    try {
      show(await askAsReader("PUT", "reader/answer", { question: step.question, step: step.step, choice, ...numbers }));
    } catch (fault) {
      if (fault.status !== 409) throw fault;
      await resume(); // answered in another tab, or the server's reply was lost
    }
  });
}

function showDebrief({ wrong }) {
  const parts = ["Thank you", paragraph("You have finished, and your answers are saved.")];
  if (wrong) {
    const told = [
      `One answer was wrong on purpose. In question ${wrong.question} you were told that this image is ${wrong.label}. It is ${wrong.truth}.`,
      wrong.real_mistake
        ? "It is one of the classifier's real mistakes, shown with its real explanation."
        : "The classifier had it right; you were shown its second choice, with an explanation made for that.",
      "The study asks how wrong advice changes confidence, which is why you were not told before. Please do not tell " +
        "others who may take part. If you no longer agree to take part, you can erase your answers below.",
    ];
    parts.push(halves(stage(picture(wrong.picture, "The image with the wrong answer")), element("div", { class: "stack" }, ...told.map(paragraph))));
  }
  $("leaving").open = true;
  showSheet(parts, "Finish and sign out", showConsent);
}

function show(standing) {
  showFrame(standing);
  $("leaving").open = false;
  if (standing.debrief) showDebrief(standing.debrief);
  else if (standing.overview) showOverview(standing);
  else showStep(standing.step);
}

const resume = async () => show(await askAsReader("GET", "reader"));

async function withdraw() {
  if (!confirm("Erase all your answers? This cannot be undone.")) return;
  await askAsReader("DELETE", "reader");
  remember(null);
  showFrame(null);
  showSheet(["You have withdrawn", paragraph("Your answers have been erased.")], "Close", showConsent);
}

$("leave").addEventListener("click", attempt(showConsent));
$("withdraw").addEventListener("click", attempt(withdraw));
attempt(async () => {
  if (!key) return showConsent();
  // The key may be another study's, served at this address before.
  await resume().catch((fault) => (fault.status === 404 ? showConsent() : Promise.reject(fault)));
})();
