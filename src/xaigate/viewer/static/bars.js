// Classes with a bar each.

import { element } from "./page.js";

function bar(share, kind = "") {
  const filled = element("div");
  filled.style.width = `${100 * share}%`;
  return element("div", { class: `bar ${kind}` }, filled);
}

// Each row has a name, a share, the texts of its figures, and perhaps a second share, `changed`.
export function bars(rows, chosen, headings) {
  const number = (tag, text) => element(tag, { class: "number" }, text);
  const head = element("tr", {}, element("th", {}, "Class"), element("td"), ...headings.map((text) => number("th", text)));
  const body = rows.map(({ name, share, changed, figures }) =>
    element(
      "tr",
      { class: name === chosen && "chosen" },
      element("th", { scope: "row" }, element("span", {}, name)),
      element("td", { class: "bar-cell" }, bar(share), changed !== undefined && bar(changed, "changed")),
      ...figures.map((text) => number("td", text)),
    ),
  );
  return element("table", { class: "bars" }, element("thead", {}, head), element("tbody", {}, ...body));
}
