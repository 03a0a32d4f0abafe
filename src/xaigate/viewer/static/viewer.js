// The viewer's page: one open image, and the parts that show it.

import { startBrush } from "./brush.js";
import { forgetUpload, markOpen, startCases, startUploads, uploadName } from "./cases.js";
import { startExplanations } from "./explanation.js";
import { startLatent } from "./latent.js";
import { $, ask, attempt, turns } from "./page.js";
import { showPrediction } from "./prediction.js";

async function start() {
  const about = await ask("GET", "model");
  $("model").textContent = `${about.model} · ${about.classes.length} classes · digest ${about.digest.slice(0, 8)}`;
  $("image-size").textContent = `As the model sees it, ${about.size} × ${about.size} px`;
  $("desk").hidden = false;

  const turn = turns();
  let image = null;
  let ringOnMap = () => {};
  const resetExplanation = startExplanations(about);
  const resetBrush = startBrush((hidden) => image && showPrediction(about, image, hidden));
  const showOutline = () => $("outline").toggleAttribute("hidden", !$("show-outline").checked);

  function show(opened) {
    image = opened;
    $("work").hidden = !image;
    $("nothing").hidden = Boolean(image);
    markOpen(image?.id ?? null);
    ringOnMap(image?.id);
    resetExplanation(image);
    if (!image) return;
    $("image-title").textContent = uploadName(image.id) ?? `Case ${image.id.slice(0, 8)}`;
    $("forget").hidden = !uploadName(image.id);
    $("picture").src = image.picture;
    $("outline").firstChild.setAttribute("d", (image.outline ?? []).map((ring) => `M${ring.join("L")}Z`).join(""));
    $("show-outline").disabled = !image.outline;
    resetBrush(image);
  }

  async function open(id, reveal) {
    const newest = turn();
    const opened = await ask("GET", `images/${id}`);
    if (!newest()) return;
    show(opened);
    if (reveal) $("image-card").scrollIntoView({ block: "nearest" });
  }

  $("show-outline").addEventListener("change", showOutline);
  $("forget").addEventListener(
    "click",
    attempt(async () => {
      const { id } = image;
      show(null);
      $("choose").focus();
      await forgetUpload(id);
    }),
  );
  startUploads(about, open);
  const first = await startCases(about, open);
  if (first && !image) await open(first, false);
  ringOnMap = await startLatent(about, open);
  ringOnMap(image?.id);
}

attempt(start)();
