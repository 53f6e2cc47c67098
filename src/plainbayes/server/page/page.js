// The form, and what keeps the answer beside it true.
import { byId, element, listed, percent, show } from "./answer.js";
import { call } from "./service.js";

const MOST_FIELDS = 500, SECONDS_BETWEEN_LOOKS = 3;
const inputs = () => [...document.querySelectorAll(".value")];
const typedRow = () => Object.fromEntries(inputs().map((one) => [one.dataset.column, one.value.trim() || null]));
const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

let revision, layout; // of the model that the form was made for
let shown; // the row that the answer is for, and its explanation
let taught; // the last correction, which can be undone
let isOutdated = false, latest = 0;

function say(id, text) {
  Object.assign(byId(id), { textContent: text ?? "", hidden: !text });
  if (text && id !== "stale") byId(id).scrollIntoView({ block: "nearest" });
}

function markStale() {
  const isRetyped = shown && !same(shown.row, typedRow());
  const cause = isOutdated ? "The model has changed since this answer." : isRetyped && "This answer is for the earlier values.";
  say("stale", cause && `${cause} Press Explain for a new one.`);
  byId("result").classList.toggle("stale", Boolean(cause));
  byId("correction").disabled = Boolean(cause);
}

function field({ name, family }, position, value) {
  const id = `field-${position}`;
  const input = element(family === "text" ? "textarea" : "input", { className: "value", id, value: value ?? "" });
  input.dataset.column = name;
  input.setAttribute("aria-describedby", `${id}-notice`);
  if (family === "date") input.placeholder = "2024-03-31";
  const notice = element("small", { id: `${id}-notice`, className: "notice", hidden: true });
  return element("div", {}, element("label", { htmlFor: id }, name), input, element("datalist", { id: `${id}-levels` }), notice);
}

function remark(input, text, isError = false) {
  Object.assign(byId(`${input.id}-notice`), { textContent: text ?? "", hidden: !text, role: isError ? "alert" : null });
  input.ariaInvalid = String(isError);
}

// Makes the form that of the model as it is now. Returns whether the model may have changed.
async function catchUp() {
  const { model_rows, classes, learning, revision: now } = await call("health");
  byId("correction").hidden = !learning;
  if (now === revision) return false;
  const { columns } = await call("columns"), some = columns.slice(0, MOST_FIELDS);
  const cut = columns.length > some.length ? ` Only ${MOST_FIELDS} of its columns are shown.` : "";
  byId("summary").textContent = `A model of ${model_rows.toLocaleString("en")} rows in ${classes.length} classes.${cut}`;
  const next = some.map(({ name, family }) => [name, family]), typed = new Map(Object.entries(typedRow()));
  if (!same(next, layout)) {
    byId("fields").replaceChildren(...some.map((own, at) => field(own, at, typed.get(own.name))));
    isOutdated = Boolean(shown);
  }
  inputs().forEach((input, at) => {
    byId(`${input.id}-levels`).replaceChildren(...some[at].levels.map((value) => element("option", { value })));
    if (some[at].levels.length) input.setAttribute("list", `${input.id}-levels`);
  });
  [revision, layout] = [now, next];
  return true;
}

const explained = async (row) => (await call("explain", { rows: [row] })).explanations[0];

function present(row, explanation) {
  const { classes, posterior, terms, prediction } = explanation;
  if (!same(row, shown?.row)) {
    byId("outcome").hidden = true;
    say("refusal", null);
    const others = [...classes.keys()].filter((c) => classes[c] !== prediction);
    const rival = others.reduce((a, b) => (posterior[b] > posterior[a] ? b : a), others[0] ?? 0);
    const options = classes.map((c, at) => element("option", { value: JSON.stringify(c), selected: at === rival }, String(c)));
    byId("label").replaceChildren(...options);
  }
  [shown, isOutdated] = [{ row, explanation }, false];
  show(explanation);
  for (const input of inputs()) {
    const isOwn = ({ columns, note }) => note === "never seen" && String(columns[0]) === input.dataset.column;
    const value = terms.find(isOwn)?.value;
    const what = Array.isArray(value) ? listed(value) : "this value";
    remark(input, value !== undefined && `Never seen, so no evidence: ${what}.`);
  }
  byId("answer").hidden = false;
  markStale();
}

async function busy(button, work) {
  const turn = (button.turn = {});
  button.ariaBusy = "true";
  try {
    await work();
  } finally {
    if (button.turn === turn) button.ariaBusy = "false";
  }
}

async function explain() {
  const mine = ++latest;
  say("problem", null);
  try {
    await catchUp();
    const row = typedRow(), explanation = await explained(row);
    if (mine !== latest) return;
    present(row, explanation);
    byId("prediction").scrollIntoView({ block: "nearest" });
    byId("posterior").scrollIntoView({ block: "nearest" });
  } catch (error) {
    if (mine !== latest) return;
    [shown, byId("answer").hidden] = [undefined, true];
    const input = inputs().find((one) => one.dataset.column === error.column);
    if (!input) return say("problem", error.message);
    remark(input, error.message.replace(/^.*?, row 0: /s, ""), true);
    input.focus();
    input.parentElement.scrollIntoView({ block: "center" });
  }
}

// Learns or forgets one labelled row, and shows how the answer moved.
async function update(path, { row, label }) {
  const token = byId("token").value.trim(), before = shown.explanation;
  const chance = ({ classes, posterior }) => percent(posterior[classes.indexOf(label)] ?? 0);
  say("refusal", token ? null : "Enter the service's token: the value of PLAINBAYES_TOKEN.");
  if (!token) return byId("token").focus();
  const mine = ++latest;
  try {
    await call(path, { rows: [row], labels: [label] }, token);
  } catch (error) {
    const doubt = error.status ? "" : " It may have been saved all the same: see whether the number of rows above changes.";
    return say("refusal", error.status === 401 ? "That is not the service's token. Nothing was changed." : error.message + doubt);
  }
  taught = path === "learn" ? { row, label } : undefined;
  byId("moved").textContent = taught ? "Learned." : "Undone.";
  [byId("outcome").hidden, byId("undo").hidden] = [false, !taught];
  try {
    await catchUp();
    const after = await explained(row);
    if (mine !== latest) return;
    present(row, after);
    byId("moved").append(` The probability of ${label} went from ${chance(before)} to ${chance(after)}.`);
  } catch (error) {
    say("refusal", error.message);
  }
}

// Someone else may teach or retrain the model while the page is open.
async function look() {
  const [mine, was] = [latest, shown];
  if (document.hidden || document.querySelector("[aria-busy=true]")) return;
  if ((await catchUp()) && was && !isOutdated) {
    const now = await explained(was.row).catch(() => null);
    if (mine === latest) isOutdated = !same(now?.posterior.map(percent), was.explanation.posterior.map(percent));
  }
  markStale();
}

function onPress(id, work) {
  const isUpdating = () => byId("correction").querySelector("[aria-busy=true]"); // a second press would count twice
  byId(id).addEventListener("click", () => isUpdating() || busy(byId(id), work));
}

document.querySelector("form").addEventListener("submit", (event) => {
  event.preventDefault();
  busy(byId("explain"), explain);
});
byId("fields").addEventListener("input", ({ target }) => {
  remark(target, null);
  markStale();
});
onPress("correct", () => update("learn", { row: shown.row, label: JSON.parse(byId("label").value) }));
onPress("undo", () => update("forget", taught));
byId("token").addEventListener("keydown", ({ key }) => key === "Enter" && byId("correct").click());

async function keepLooking() {
  await look().catch(() => {}); // a press of Explain reports what is wrong
  setTimeout(keepLooking, 1000 * SECONDS_BETWEEN_LOOKS);
}

await catchUp().catch((error) => say("problem", error.message));
inputs()[0]?.focus();
keepLooking();
