// The model's answer, beside its answer with a region hidden.

import { bars } from "./bars.js";
import { $, percent, say } from "./page.js";

const MOST_CLASSES = 12;
export const answerOf = (prediction) => (prediction.unknown ? "Unknown" : prediction.predicted);
const confidenceOf = (prediction) => percent(prediction.probabilities[prediction.predicted]);

function detail(about, prediction) {
  const sentences = [];
  if (prediction.unknown) {
    sentences.push(
      `The likeliest class, ${prediction.predicted}, has ${confidenceOf(prediction)}; ` +
        `the model answers from ${percent(about.unknown_below)} up.`,
    );
  }
  if (about.threshold !== null) sentences.push(`The threshold for ${about.classes[1]} is ${percent(about.threshold)}.`);
  if (about.activation === "sigmoid") sentences.push("Each class is scored on its own, so they need not sum to 100%.");
  if (about.classes.length > MOST_CLASSES) sentences.push(`The ${MOST_CLASSES} likeliest classes are shown.`);
  return sentences.join(" ");
}

export function showPrediction(about, { label, prediction }, hidden = null) {
  $("answer").textContent = answerOf(prediction);
  say($("answer-detail"), detail(about, prediction));
  const agrees = label === prediction.predicted;
  say($("truth"), label && `${prediction.unknown ? "" : agrees ? "✓ " : "✕ "}True class: ${label}`);
  $("truth").className = prediction.unknown ? "" : agrees ? "agrees" : "differs";

  const rows = Object.entries(prediction.probabilities)
    .sort((first, second) => second[1] - first[1])
    .filter(([name], rank) => rank < MOST_CLASSES || name === hidden?.prediction.predicted)
    .map(([name, share]) => {
      const changed = hidden?.prediction.probabilities[name];
      return { name, share, changed, figures: (hidden ? [share, changed] : [share]).map(percent) };
    });
  $("probabilities").replaceChildren(bars(rows, prediction.predicted, hidden ? ["Whole", "Hidden"] : ["Probability"]));

  $("hidden-result").hidden = !hidden;
  if (!hidden) return;
  const now = hidden.prediction;
  const verb = answerOf(now) === answerOf(prediction) ? "stays" : "becomes";
  $("hidden-picture").src = hidden.picture;
  $("hidden-answer").textContent =
    `With ${percent(hidden.share)} of the image hidden, the answer ${verb} ${answerOf(now)}. ` +
    `The probability of ${prediction.predicted} goes from ${confidenceOf(prediction)} ` +
    `to ${percent(now.probabilities[prediction.predicted])}.`;
}
