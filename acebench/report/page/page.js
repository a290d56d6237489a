// The list of steps and its controls. Every change of view goes through the address.
const PAGE = 20;
const FILTERS = {
  all: () => true,
  lost: (step, theirs) => theirs && step.score < theirs.score,
  won: (step, theirs) => theirs && step.score > theirs.score,
  wrong: (step) => step.score < 1,
  failed: (step) => step.error || step.unusable || step.outcome?.startsWith("skipped"),
  tools: (step) => step.toolCalls,
  spoilt: (step) => step.spoilt || step.misled,
  changed: (step) => step.outcome === "changed",
};
const SEEN = "seen"; // the state of an entry in the history, once it has been drawn
let drawn = {};

// Typing and the arrow keys replace the history's last entry, so that Back skips them.
function go(href, { replace = false } = {}) {
  if (href !== location.hash) history[replace ? "replaceState" : "pushState"](SEEN, "", href);
  draw();
}

function listedSteps(cell, other) {
  const wanted = view.find.toLowerCase();
  const passes = FILTERS[Object.hasOwn(FILTERS, view.show) ? view.show : "all"];
  const found = (step) => (step.search ??= `${inputOf(step)}\n${textOf(step.answer)}`.toLowerCase()).includes(wanted);
  const inPhase = (step) => !view.phase || step.phase === view.phase;
  return cell.steps.filter((step) => inPhase(step) && passes(step, sameSample(other, step)) && (!wanted || found(step)));
}

function listRow(step, isChosen) {
  const sign = step.error ? "!" : { 0: "\u2717", 1: "\u2713" }[step.score] ?? step.score.toFixed(2);
  const row = link({ step: step.number }, "step", element("span", "", count(step.number)), scoreOf(step, sign),
    element("span", "", FILTERS.spoilt(step) && element("b", "bad", "spoilt "), step.phase === "retest" && element("b", "", "retest "), inputOf(step).slice(0, 200)));
  row.id = isChosen ? "chosen" : "";
  row.ariaCurrent = isChosen;
  return row;
}

function showList(listed, chosen) {
  const first = Math.max(0, chosen) - (Math.max(0, chosen) % PAGE), page = listed.slice(first, first + PAGE);
  const choose = (at, how) => go(address({ step: listed[Math.max(0, Math.min(at, listed.length - 1))].number }), how);
  byId("list").replaceChildren(...page.map((step) => listRow(step, step === listed[chosen])));
  rove(byId("list"), byId("chosen")).move = (by) => choose(chosen + by, { replace: true });
  byId("count").textContent = page.length
    ? `${count(first + 1)} to ${count(first + page.length)} of ${count(listed.length)}`
    : "No step matches.";
  Object.assign(byId("earlier"), { disabled: !first, onclick: () => choose(first - PAGE) });
  Object.assign(byId("later"), { disabled: first + PAGE >= listed.length, onclick: () => choose(first + PAGE) });
}

function showControls(cell, other) {
  const phases = [...new Set(cell.steps.map((step) => step.phase))];
  byId("phase").replaceChildren(new Option("all", ""), ...phases.map((phase) => new Option(phase)));
  byId("phase").parentElement.hidden = phases.length < 2 && phases.includes(view.phase || phases[0]);
  const values = { ...view, beside: other?.id ?? "nothing" };
  for (const field of document.querySelectorAll("[data-key]")) {
    if (field.value !== values[field.dataset.key]) field.value = values[field.dataset.key];
  }
}

function showSteps(cell) {
  const other = view.beside ? cellNamed(view.beside) : baselineOf(cell), listed = listedSteps(cell, other);
  const isFit = hasFit(cell) && (view.step === "0" || !cell.steps.length);
  const next = listed.findIndex((step) => step.number >= Number(view.step));
  const chosen = isFit ? -1 : next < 0 ? listed.length - 1 : next;
  showControls(cell, other);
  showList(listed, chosen);
  byId("number").value = isFit ? 0 : listed[chosen]?.number ?? "";
  if (isFit) showFit(cell);
  else if (listed.length) showStep(cell, listed[chosen], other);
  else fill("step");
}

// A part is drawn again only if its own keys have changed, so that it keeps its place.
function draw() {
  readAddress();
  const cell = cellNamed(view.cell), focused = document.activeElement.id;
  const changed = (...keys) => keys.some((key) => view[key] !== drawn[key]);
  if (changed("cell")) fill("candidates", candidateTable(cell));
  if (changed("cell", "final")) showFinal(cell);
  if (changed("cell", "line")) showFollowed(cell);
  if (changed("cell", "beside", "show", "phase", "find", "step", "view")) showSteps(cell);
  drawn = { ...view };
  if (focused) byId(focused)?.focus({ preventScroll: true });
}

function reveal(target) {
  const top = target.getBoundingClientRect().top;
  if (top < 40 || top > innerHeight / 2) target.scrollIntoView();
  target.tabIndex = -1;
  target.focus({ preventScroll: true });
}

// A link that the script did not make is to a section, or holds a whole view.
function follow(anchor) {
  const href = anchor.getAttribute("href"), { changes, shows = "steps" } = anchor;
  if (!changes && !href.includes("=")) return reveal(byId(href.slice(1)));
  go(changes ? address(changes) : href);
  if (shows) reveal(byId(shows));
  if (shows === "step") byId("chosen").focus({ preventScroll: true });
}

function firstSight() {
  if (view.step || !byId("unknown").hidden) return "steps";
  if (view.line) return "followed";
  return view.final ? "learned" : "steps";
}

// A pasted link scrolls to its place. Back and Forward keep the place that the reader had.
function arrive() {
  draw();
  if (history.state !== SEEN && location.hash.includes("=")) byId(firstSight()).scrollIntoView();
  history.replaceState(SEEN, "");
}

function start() {
  for (const select of document.querySelectorAll("[data-key=cell], #beside")) {
    select.append(...cells.map((cell) => new Option(cell.name, cell.id)));
  }
  for (const [name, text] of [["tools", "that used a file or a tool"], ["spoilt", "whose feedback or reflection was spoilt"]]) {
    if (cells.some((cell) => cell.steps.some(FILTERS[name]))) byId("filter").add(new Option(text, name));
  }
  byId("beside").add(new Option("nothing"));
  for (const select of document.querySelectorAll("select")) {
    const key = select.dataset.key, forgotten = key === "cell" ? { line: "", final: "" } : {};
    select.onchange = () => go(address({ [key]: select.value, ...forgotten }));
  }
  byId("find").oninput = () => go(address({ find: byId("find").value, step: "" }), { replace: Boolean(view.find) });
  byId("number").onchange = () => go(address(unfiltered(byId("number").value)));
  for (const series of document.querySelectorAll("svg .roving")) rove(series);
  document.addEventListener("click", (event) => {
    const anchor = event.target.closest("a"), isPlain = !(event.ctrlKey || event.metaKey || event.shiftKey);
    if (!anchor?.getAttribute("href").startsWith("#") || !isPlain) return;
    event.preventDefault();
    const isSelecting = anchor.closest(".lines") && event.detail > 0 && !getSelection().isCollapsed;
    if (!isSelecting) follow(anchor);
  });
  addEventListener("hashchange", arrive);
  for (const part of document.querySelectorAll(".needs-script")) part.hidden = false;
  arrive();
  if (location.hash.includes("=")) byId(firstSight()).scrollIntoView();
}

byId("status").textContent = "No step has been logged yet.";
byId("status").hidden = cells.length > 0;
if (cells.length) start();
