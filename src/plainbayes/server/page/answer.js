// Draws an explanation. Everything from the model or the person goes in as text, never as markup.
const MOST_CLASSES = 6, MOST_TERMS = 15;

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// `from` and `width` are shares of the cell.
function barRow(heading, from, width, side, figure) {
  const bar = element("div", { className: `bar ${side}` });
  Object.assign(bar.style, { marginLeft: `${100 * from}%`, width: `${100 * width}%` });
  const cells = [element("td", {}, bar), element("td", {}, figure)];
  return element("tr", {}, element("th", { scope: "row" }, heading), ...cells);
}

export function percent(chance) {
  if (chance > 0.9999) return "> 99.99%";
  return chance < 0.0001 ? "< 0.01%" : `${(100 * chance).toFixed(2)}%`;
}

function times(log) {
  if (Math.abs(log) === Infinity) return "rules out";
  const size = Math.exp(Math.abs(log)), sign = log < 0 ? "÷" : "×";
  if (size < 1e5) return `${sign} ${size < 100 ? size.toPrecision(3) : size.toFixed(0)}`;
  const power = Math.abs(log) / Math.LN10, whole = Math.floor(power);
  const [digits, carried] = (10 ** (power - whole)).toExponential(1).split("e");
  return whole < 1e9 ? `${sign} ${digits}e${whole + Number(carried)}` : `${sign} over 1e1000000000`;
}

export function listed(words) {
  const text = words.map((word) => (/^[\p{L}\p{N}]+$/u.test(word) ? word : `“${word}”`)).join(", ");
  return text.length > 80 ? `${text.slice(0, 80)}…` : text;
}

function heading({ columns, value, count, note }) {
  const name = columns.length > 4 ? `${columns.length} columns` : columns.join(" & ");
  if (count) return `${name}: ${listed([value])}${count === 1 ? "" : ` (${count} times)`}`;
  if (value === null) return name;
  return `${name} = ${String(value).slice(0, 80)}${note?.startsWith("with ") ? ` (${note})` : ""}`;
}

function showEvidence({ classes, log_prior, terms }, first, second) {
  const sway = (logs) => logs[first] - logs[second] || 0;
  const steps = terms
    .filter((term) => term.columns.length && term.log_evidence.some(Boolean))
    .map((term) => [heading(term), sway(term.log_evidence)]);
  steps.sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]) || 0);
  const rest = steps.length > MOST_TERMS + 1 ? steps.splice(MOST_TERMS) : [];
  if (rest.length) steps.push([`${rest.length} others`, rest.reduce((sum, [, x]) => sum + x, 0)]);
  const start = terms.filter((term) => !term.columns.length); // the others are measured from it
  steps.unshift(["prior", sway(log_prior)], ...start.map((term) => [term.value, sway(term.log_evidence)]));
  const widest = Math.max(1e-9, ...steps.map(([, log]) => Math.abs(log)).filter(isFinite));
  byId("evidence").replaceChildren(...steps.map(([name, log]) => {
    const width = Math.min(Math.abs(log) / widest, 1) / 2;
    return barRow(name, log < 0 ? 0.5 - width : 0.5, width, log < 0 ? "against" : "for", times(log));
  }));
  byId("versus").replaceChildren(
    "The odds of ", element("b", { className: "for" }, String(classes[first])),
    " against ", element("b", { className: "against" }, String(classes[second])),
    " are the product of these factors.",
  );
}

export function show(explanation) {
  const { classes, posterior, log_joint, prediction } = explanation;
  const order = [...classes.keys()];
  order.sort((a, b) => posterior[b] - posterior[a] || log_joint[b] - log_joint[a] || 0);
  byId("prediction").textContent = prediction;
  byId("posterior").replaceChildren(...order.slice(0, MOST_CLASSES).map(
    (c) => barRow(String(classes[c]), 0, posterior[c], "for", percent(posterior[c])),
  ));
  byId("why").hidden = classes.length < 2;
  if (classes.length > 1) showEvidence(explanation, order[0], order[1]);
}
