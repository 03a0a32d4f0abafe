// The latent map: its key, its table, and picking a point by pointer or keyboard.

import { $, ARROWS, ask, attempt, element, percent, reporting, say } from "./page.js";
import { drawMarker, drawPoints, place, pointAt, pointBeyond } from "./scatter.js";

const RADIANS_A_PIXEL = 0.01;
const PIXELS_A_KEY = 15;
const LEAST_DRAG = 4;
const MILLISECONDS_BEFORE_PREVIEW = 150;

function keyEntry(name, series, count, toggle) {
  const marker = element("canvas", { width: 32, height: 32, "aria-hidden": "true" });
  drawMarker(marker.getContext("2d"), 16, 17, series, 11);
  const box = element("input", { type: "checkbox", checked: true, onchange: () => toggle(name, box.checked) });
  return element("label", { class: "inline" }, box, marker, element("span", {}, `${name} (${count})`));
}

function pairsTable(pairs) {
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const body = pairs.map(({ first, second, balanced_accuracy: score, low, high, n }) =>
    row("td", [`${first} or ${second}`, percent(score), low === null ? "–" : `${percent(low)} to ${percent(high)}`, String(n)]),
  );
  const head = row("th", ["Classes", "Balanced accuracy", "95% interval", "Cases"]);
  return element("table", {}, element("thead", {}, head), element("tbody", {}, ...body));
}

// Gives a function that rings the open case.
export async function startLatent(about, open) {
  say($("no-latent"), about.missing.latent);
  if (about.missing.latent) return () => {};
  const { points, pairs, stress } = await ask("GET", "latent");
  const canvas = $("map");
  const byClass = [...Map.groupBy(points, (point) => point.label)].sort(([first], [second]) => first.localeCompare(second));
  byClass.forEach(([, members], series) => members.forEach((point) => (point.series = series)));
  const leftOut = new Set();
  const shown = () => points.filter((point) => !leftOut.has(point.label));
  let view = null; // yaw and pitch, in three dimensions
  let opened = null;
  let pointed = null;
  let drag = null;
  let preview = null;

  function draw() {
    $("stress").textContent = `Stress ${stress[view ? 1 : 0].toFixed(2)}; 0 would keep every distance.`;
    place(points, view, canvas.clientWidth, canvas.clientHeight);
    drawPoints(canvas, shown(), [[opened, 3], [pointed, 1]]);
  }
  function pointTo(point) {
    if (point === pointed) return;
    pointed = point;
    canvas.classList.toggle("pointing", Boolean(point?.id));
    const name = point?.id ? `Case ${point.id.slice(0, 8)}` : "A case that is not loaded";
    $("map-point").textContent = point ? `${name}: ${point.label}, ${point.split} split` : "";
    $("map-preview").hidden = true;
    clearTimeout(preview);
    if (point?.id) preview = setTimeout(reporting(() => showPreview(point)), MILLISECONDS_BEFORE_PREVIEW);
    draw();
  }
  async function showPreview(point) {
    const { picture } = await ask("GET", `images/${point.id}`);
    if (point === pointed) Object.assign($("map-preview"), { src: picture, hidden: false });
  }
  function turn(right, down) {
    view = { yaw: view.yaw + right * RADIANS_A_PIXEL, pitch: view.pitch + down * RADIANS_A_PIXEL };
    draw();
  }
  const openPointed = attempt(() => pointed?.id && open(pointed.id, true));

  canvas.addEventListener("pointerdown", ({ offsetX, offsetY }) => (drag = { x: offsetX, y: offsetY, far: 0 }));
  canvas.addEventListener("pointermove", ({ offsetX: x, offsetY: y, buttons }) => {
    if (!(view && drag && buttons)) return pointTo(pointAt(shown(), x, y));
    turn(x - drag.x, y - drag.y);
    drag = { x, y, far: drag.far + Math.hypot(x - drag.x, y - drag.y) };
  });
  canvas.addEventListener("click", ({ offsetX, offsetY }) => {
    if (drag?.far > LEAST_DRAG) return;
    pointTo(pointAt(shown(), offsetX, offsetY));
    openPointed();
  });
  canvas.addEventListener("keydown", (event) => {
    if (event.key === "Enter") openPointed();
    const arrow = ARROWS[event.key];
    if (!arrow) return;
    event.preventDefault();
    if (view && event.shiftKey) return turn(arrow[0] * PIXELS_A_KEY, arrow[1] * PIXELS_A_KEY);
    const from = pointed ?? opened;
    const middle = [canvas.clientWidth / 2, canvas.clientHeight / 2];
    pointTo(from ? pointBeyond(shown(), from, arrow) : pointAt(shown(), ...middle, Infinity));
  });
  for (const id of ["flat", "solid"]) {
    $(id).addEventListener("click", () => {
      view = id === "solid" ? { yaw: 0.6, pitch: 0.35 } : null;
      $("flat").setAttribute("aria-pressed", !view);
      $("solid").setAttribute("aria-pressed", Boolean(view));
      draw();
    });
  }

  function toggle(name, on) {
    leftOut[on ? "delete" : "add"](name);
    draw();
  }
  $("map-key").append(...byClass.map(([name, members], series) => keyEntry(name, series, members.length, toggle)));
  $("pairs").hidden = !pairs.length;
  if (pairs.length) $("pairs").lastChild.append(pairsTable(pairs));
  $("latent").hidden = $("dimensions").hidden = false;
  new ResizeObserver(draw).observe(canvas);
  return (id) => {
    opened = id && points.find((point) => point.id === id);
    say($("map-open"), id && (opened ? "A bold ring marks the open case." : "The open image is not among these points."));
    draw();
  };
}
