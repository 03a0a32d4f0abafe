// Painting a region to hide. Places are shares of the image's side, as the API takes them.

import { $, ARROWS, ask, attempt, turns } from "./page.js";

const PAINT = "#c2479a";
const KEY_STEP = 0.025;
const LEAST_MOVE = 0.005;
const within = (share) => Math.min(1, Math.max(0, share));

// `show` takes the model's answer with the region hidden, or null. Gives a function that starts afresh on an image.
export function startBrush(show) {
  const canvas = $("paint");
  const turn = turns();
  let image = null;
  let strokes = [];
  let painting = false;
  let nib = [0.5, 0.5];
  const radius = () => $("radius").value / 100;
  const isEmpty = () => !strokes.length && !$("hide-lesion").checked;

  function draw() {
    const pen = canvas.getContext("2d");
    pen.reset();
    pen.scale(canvas.width, canvas.height);
    pen.strokeStyle = pen.fillStyle = PAINT;
    pen.lineCap = pen.lineJoin = "round";
    if ($("invert").checked && !isEmpty()) {
      pen.fillRect(0, 0, 1, 1);
      pen.globalCompositeOperation = "destination-out";
    }
    if ($("hide-lesion").checked) pen.fill(new Path2D($("outline").firstChild.getAttribute("d")), "evenodd");
    for (const { radius, points } of strokes) {
      pen.beginPath();
      pen.arc(...points[0], radius, 0, 2 * Math.PI);
      pen.fill();
      pen.beginPath();
      pen.lineWidth = 2 * radius;
      for (const point of points) pen.lineTo(...point);
      pen.stroke();
    }
    $("undo").hidden = !strokes.length;
    $("clear").hidden = isEmpty();
  }

  async function update() {
    draw();
    const newest = turn();
    const asked = { strokes, lesion: $("hide-lesion").checked, invert: $("invert").checked, fill: $("fill").value };
    const hidden = isEmpty() ? null : await ask("POST", `images/${image.id}/hide`, asked);
    if (newest()) show(hidden);
  }
  const changed = attempt(update);

  function moveNib(x, y) {
    nib = [within(x), within(y)];
    for (const [name, value] of Object.entries({ cx: nib[0], cy: nib[1], r: radius() })) {
      $("nib").firstChild.setAttribute(name, value);
    }
    $("nib").removeAttribute("hidden");
  }
  function follow(event) {
    const box = canvas.getBoundingClientRect();
    moveNib((event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height);
  }
  function paint() {
    if (!painting) strokes.push({ radius: radius(), points: [nib] });
    painting = true;
    const { points } = strokes.at(-1);
    if (Math.hypot(nib[0] - points.at(-1)[0], nib[1] - points.at(-1)[1]) > LEAST_MOVE) points.push(nib);
    draw();
  }
  function lift() {
    if (painting) changed();
    painting = false;
  }
  function clear() {
    strokes = [];
    painting = $("hide-lesion").checked = false;
    return update();
  }

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    canvas.setPointerCapture(event.pointerId);
    follow(event);
    paint();
  });
  canvas.addEventListener("pointermove", (event) => {
    follow(event);
    if (painting) paint();
  });
  canvas.addEventListener("keydown", (event) => {
    const arrow = ARROWS[event.key];
    if (!arrow && event.key !== " ") return;
    event.preventDefault();
    if (!arrow || event.shiftKey) paint();
    if (arrow) moveNib(nib[0] + KEY_STEP * arrow[0], nib[1] + KEY_STEP * arrow[1]);
    if (painting) paint();
  });
  canvas.addEventListener("keyup", (event) => event.shiftKey || lift());
  canvas.addEventListener("focus", () => moveNib(...nib));
  for (const kind of ["pointerup", "pointercancel", "blur"]) canvas.addEventListener(kind, lift);
  for (const kind of ["pointerleave", "blur"]) canvas.addEventListener(kind, () => $("nib").setAttribute("hidden", ""));

  $("brush").addEventListener("click", () => {
    const on = canvas.classList.toggle("on");
    $("brush").setAttribute("aria-pressed", on);
    $("brush-tools").hidden = !on;
    if (!on) return canvas.removeAttribute("tabindex");
    canvas.tabIndex = 0;
    canvas.focus();
  });
  $("undo").addEventListener("click", () => strokes.pop() && changed());
  $("clear").addEventListener("click", clear);
  for (const id of ["fill", "hide-lesion", "invert"]) $(id).addEventListener("change", changed);

  return (opened) => {
    image = opened;
    $("hide-lesion").disabled = !image.outline;
    return clear();
  };
}
