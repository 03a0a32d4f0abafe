// The list of cases, and the uploads.

import { $, ask, attempt, element, picture, say, turns } from "./page.js";
import { answerOf } from "./prediction.js";

const PAGE = 18;
const SPLITS = { test: "Test", val: "Validation", train: "Training" };

function thumbnail({ id, label, prediction }, src, name, open) {
  const wrong = label && label !== prediction.predicted;
  const mark = prediction.unknown ? "?" : wrong && "✕";
  const title = `${label ? `Case ${id.slice(0, 8)}, ${label}` : name}. The model says ${answerOf(prediction)}.`;
  const button = element(
    "button",
    { type: "button", title, "aria-label": title, "data-image": id, onclick: attempt(() => open(id, true)) },
    picture(src, ""),
    element("span", { class: "name" }, name),
    mark && element("span", { class: prediction.unknown ? "mark unsure" : "mark" }, mark),
  );
  return element("li", {}, button);
}

let opened = null;
export function markOpen(id = opened) {
  opened = id;
  for (const button of document.querySelectorAll("[data-image]")) {
    button.setAttribute("aria-current", button.dataset.image === id);
  }
}

// Gives the first case's id.
export async function startCases(about, open) {
  say($("no-cases"), about.missing.cases);
  $("case-list").hidden = Boolean(about.missing.cases);
  if (about.missing.cases) return null;
  const splits = Object.entries(SPLITS).filter(([split]) => about.splits[split]);
  $("split").append(...splits.map(([split, name]) => new Option(name, split)));
  $("label").append(new Option("All", ""), ...about.classes.map((name) => new Option(name, name)));

  const turn = turns();
  let shownFrom = 0;
  async function list(offset) {
    const newest = turn();
    const query = new URLSearchParams({ split: $("split").value, offset, limit: PAGE });
    if ($("label").value) query.set("label", $("label").value);
    const { total, cases } = await ask("GET", `cases?${query}`);
    if (!newest()) return null;
    shownFrom = offset;
    $("cases").replaceChildren(...cases.map((each) => thumbnail(each, each.thumbnail, each.label, open)));
    $("case-range").textContent = total ? `${offset + 1}–${offset + cases.length} of ${total}` : "None";
    $("earlier").disabled = offset === 0;
    $("later").disabled = offset + PAGE >= total;
    markOpen();
    return cases[0]?.id;
  }
  for (const id of ["split", "label"]) $(id).addEventListener("change", attempt(() => list(0)));
  $("earlier").addEventListener("click", attempt(() => list(shownFrom - PAGE)));
  $("later").addEventListener("click", attempt(() => list(shownFrom + PAGE)));
  return list(0);
}

const uploads = new Map(); // the list's item for each id
export const uploadName = (id) => uploads.get(id)?.querySelector(".name").textContent;

export function forgetUpload(id) {
  uploads.get(id).remove();
  uploads.delete(id);
  $("uploads").hidden = !uploads.size;
  return ask("DELETE", `uploads/${id}`);
}

export function startUploads({ limits }, open) {
  const megabytes = limits.upload_bytes / 2 ** 20;
  $("upload-terms").textContent =
    `Or drop a PNG, JPEG or DICOM file of up to ${megabytes} MB. It is never written to disk, ` +
    `and is dropped when you leave or after ${limits.upload_seconds / 60} idle minutes.`;

  let count = 0;
  const upload = attempt(async (file) => {
    if (!file) return;
    if (file.size > limits.upload_bytes) throw new Error(`The file is larger than the limit of ${megabytes} MB.`);
    $("uploading").hidden = false;
    // The bytes alone are sent: the file's name stays in the browser.
    const image = await ask("POST", "uploads", file).finally(() => ($("uploading").hidden = true));
    uploads.set(image.id, thumbnail(image, image.picture, `Upload ${++count}`, open));
    $("uploads").append(uploads.get(image.id));
    $("uploads").hidden = false;
    await open(image.id, true);
  });
  $("choose").addEventListener("click", () => $("file").click());
  $("file").addEventListener("change", () => upload($("file").files[0]).then(() => ($("file").value = "")));
  for (const kind of ["dragover", "dragleave", "drop"]) {
    addEventListener(kind, (event) => {
      event.preventDefault();
      document.body.classList.toggle("dropping", kind === "dragover");
      if (kind === "drop") upload(event.dataTransfer.files[0]);
    });
  }
  addEventListener("pagehide", () => [...uploads.keys()].forEach(forgetUpload));
}
