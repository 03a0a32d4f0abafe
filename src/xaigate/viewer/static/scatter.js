// Points in two or three dimensions on a canvas.

// Okabe and Ito's colours. Shapes differ too, so colour is never the only cue.
const COLOURS = ["#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#7F7F7F"];
const CORNERS = [24, 4, 3, 5]; // of each shape
const MARGIN = 14;
const REACH = 12; // pixels within which a pointer picks a point

export function drawMarker(pen, x, y, series, size) {
  const corners = CORNERS[series % CORNERS.length];
  pen.beginPath();
  for (let corner = 0; corner < corners; corner++) {
    const angle = (2 * Math.PI * corner) / corners;
    const reach = size * (1 + 1 / corners);
    pen.lineTo(x + reach * Math.sin(angle), y - reach * Math.cos(angle));
  }
  pen.fillStyle = COLOURS[series % COLOURS.length];
  pen.fill();
}

function turned([x, y, z], { yaw, pitch }) {
  const depth = z * Math.cos(yaw) - x * Math.sin(yaw);
  return [
    x * Math.cos(yaw) + z * Math.sin(yaw),
    y * Math.cos(pitch) - depth * Math.sin(pitch),
    y * Math.sin(pitch) + depth * Math.cos(pitch),
  ];
}

// Gives every point its place on the canvas, at one scale for both axes. `view` is null in two dimensions.
export function place(points, view, width, height) {
  const most = (value) => points.reduce((found, point) => Math.max(found, value(point)), -Infinity);
  const ends = [0, 1].map((axis) => [-most(({ flat }) => -flat[axis]), most(({ flat }) => flat[axis])]);
  const radius = most(({ solid }) => Math.hypot(...solid)); // so that the scale holds while it turns
  const [across, down] = view ? [[-radius, radius], [-radius, radius]] : ends;
  const fitted = Math.min((width - 2 * MARGIN) / (across[1] - across[0]), (height - 2 * MARGIN) / (down[1] - down[0]));
  const scale = Number.isFinite(fitted) ? fitted : 1;
  for (const point of points) {
    const [x, y, z] = view ? turned(point.solid, view) : [...point.flat, 0];
    point.x = width / 2 + scale * (x - (across[0] + across[1]) / 2);
    point.y = height / 2 - scale * (y - (down[0] + down[1]) / 2);
    point.near = z / (radius || 1);
  }
}

export function drawPoints(canvas, points, ringed) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const size = points.length > 500 ? 2.8 : 4;
  for (const point of points.toSorted((first, second) => first.near - second.near)) {
    pen.globalAlpha = 0.75 + 0.25 * point.near;
    drawMarker(pen, point.x, point.y, point.series, size * (1 + 0.4 * point.near));
  }
  pen.globalAlpha = 1;
  pen.strokeStyle = getComputedStyle(canvas).color;
  for (const [point, width] of ringed.filter(([point]) => points.includes(point))) {
    drawMarker(pen, point.x, point.y, point.series, size + 1);
    pen.beginPath();
    pen.arc(point.x, point.y, 10, 0, 2 * Math.PI);
    pen.lineWidth = width;
    pen.stroke();
  }
}

function least(points, cost, limit) {
  let best = null;
  for (const point of points) if (cost(point) < limit) [best, limit] = [point, cost(point)];
  return best;
}

export const pointAt = (points, x, y, reach = REACH) => least(points, (point) => Math.hypot(point.x - x, point.y - y), reach);

// The nearest point in a direction; straying sideways counts double.
export function pointBeyond(points, from, [right, down]) {
  const cost = ({ x, y }) => {
    const ahead = (x - from.x) * right + (y - from.y) * down;
    return ahead > 0 ? ahead + 2 * Math.abs((x - from.x) * down - (y - from.y) * right) : Infinity;
  };
  return least(points, cost, Infinity) ?? from;
}
