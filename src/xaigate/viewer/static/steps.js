// What each of a question's four steps shows and asks. Each gives its title and its parts.

import { element, picture } from "./page.js";

const quiet = (text) => element("p", { class: "quiet" }, text);
const stack = (...parts) => element("div", { class: "stack" }, ...parts);
export const halves = (...parts) => element("div", { class: "halves" }, ...parts);
export const stage = (...layers) => element("div", { class: "stage" }, ...layers);

export function pictures(examples, kind, across) {
  const shown = examples.pictures.map((src, index) => picture(src, `${kind} ${index + 1} of ${examples.name}`));
  return element("div", { class: `pictures ${across}` }, ...shown);
}

// A slider has no empty state, and an untouched one would be recorded as 50. So it must be touched.
function rating(name, question, low, high) {
  const slider = element("input", { id: name, name, type: "range", min: 0, max: 100, value: 50 });
  const value = element("output", { "aria-hidden": "true" }, "–");
  const ends = element("div", { class: "row apart quiet" }, element("span", {}, `0: ${low}`), element("span", {}, `100: ${high}`));
  const whole = element("div", { class: "rating" }, element("label", { for: name }, question), slider, value, ends);
  slider.setCustomValidity("Move or click the slider to answer.");
  for (const kind of ["input", "click"]) {
    slider.addEventListener(kind, () => {
      slider.setCustomValidity("");
      whole.classList.add("given");
      value.value = slider.value;
    });
  }
  return whole;
}

const confidence = (question) => rating("confidence", question, "not at all", "completely");
const verdict = (step) => element("div", {}, quiet("The classifier says"), element("p", { class: "verdict" }, step.label));

function explanation(step) {
  const overlay = picture(step.overlay, "Where the image differs from its exemplars");
  const fade = () => (overlay.style.opacity = opacity.value / 100);
  const opacity = element("input", { type: "range", min: 0, max: 100, value: 70, oninput: fade });
  fade();
  const sides = step.legend.map((side) => element("span", {}, side));
  return halves(
    stack(
      stage(picture(step.picture, "The image"), overlay),
      element("div", { class: "legend" }, ...sides),
      element("div", { class: "row" }, element("label", { class: "inline" }, "Highlights", opacity)),
    ),
    stack(
      verdict(step),
      element("h3", {}, "Exemplars"),
      quiet(`Synthetic images that the classifier also calls ${step.label}.`),
      pictures(step.exemplars, "Exemplar", "four"),
      element("h3", {}, "Counter-exemplar"),
      quiet(`A similar synthetic image that it calls ${step.counter_exemplars.name}.`),
      pictures(step.counter_exemplars, "Counter-exemplar", "four"),
    ),
  );
}

function option(examples) {
  const radio = element("input", { type: "radio", name: "choice", value: examples.name, required: true });
  const name = element("span", { class: "inline" }, radio, element("strong", {}, examples.name));
  return element("label", { class: "option stack" }, name, pictures(examples, "Synthetic example", "two"));
}

export const STEPS = {
  1: (step) => [
    "Which class is this image?",
    halves(
      stage(picture(step.picture, "The image to classify")),
      element("fieldset", {}, element("legend", {}, "Choose one. The examples are synthetic."), stack(...step.options.map(option))),
    ),
  ],
  2: (step) => [
    "A new image, with the classifier's answer",
    halves(
      stage(picture(step.picture, "The image")),
      stack(verdict(step), confidence("How confident are you that this answer is right?")),
    ),
  ],
  3: (step) => [
    "The same image, with the explanation",
    explanation(step),
    confidence("How confident are you now that this answer is right?"),
  ],
  4: (step) => [
    "How useful was the explanation?",
    explanation(step),
    rating("exemplars", "How much did the exemplars help you?", "not at all", "very much"),
    rating("counter_exemplars", "How much did the counter-exemplar help you?", "not at all", "very much"),
    rating("trust", "How much do you trust this explanation?", "not at all", "completely"),
  ],
};
