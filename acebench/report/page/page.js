// The step browser. Text from models and datasets enters the page only as text nodes.
const PAGE = 20;
const AROUND = 2; // unchanged lines shown beside a change
const FILTERS = {
  all: () => true,
  wrong: (step) => step.score < 1,
  failed: (step) => step.error || step.unusable || step.outcome.startsWith("skipped"),
  changed: (step) => step.outcome === "changed",
};

const byId = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString("en");

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

async function unpack() {
  const bytes = Uint8Array.from(atob(byId("data").textContent), (each) => each.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

const { cells, samples, strings } = await unpack();
let cell, steps, listed, chosen;
let view = "before";

function readStep(row, at) {
  const [phase, epoch, sample, score, error, ...rest] = row;
  const [answer, trace, explanation] = rest.slice(0, 3).map((number) => strings[number]);
  const [version, chars, outcome, unusable] = rest.slice(3);
  const [instructions, input, label] = samples[sample].map((number) => strings[number]);
  const texts = { instructions, input, label, answer, trace, explanation };
  return { at, phase, epoch, score, error, version, chars, outcome, unusable, ...texts };
}

// Each context is stored as edits to the one before it.
function contextOf(step) {
  if (!step) return [];
  if (step.version === null) return null;
  let lines = [];
  for (const edits of cell.contexts.slice(0, step.version + 1)) {
    const next = [];
    for (const edit of edits) {
      if (typeof edit === "number") next.push(strings[edit]);
      else if (Array.isArray(edit)) next.push(edit.map((number) => strings[number]).join(""));
      else for (let at = 0; at < edit.count; at++) next.push(lines[edit.from + at]);
    }
    lines = next;
  }
  return lines;
}

// Linear, not minimal: a line is kept if it is still to come on the other side.
function diff(old, fresh) {
  const tally = (lines) => lines.reduce((map, each) => add(map, each, 1), new Map());
  const add = (map, line, by) => map.set(line, (map.get(line) ?? 0) + by);
  const inOld = tally(old), inFresh = tally(fresh), rows = [];
  for (let i = 0, j = 0; i < old.length || j < fresh.length; ) {
    const same = old[i] === fresh[j];
    const blank = fresh[j] === "" && inFresh.get(old[i]);
    const gone = i < old.length && (!inFresh.get(old[i]) || (inOld.get(fresh[j]) && !blank));
    rows.push(same ? ["", old[i]] : gone ? ["removed", old[i]] : ["added", fresh[j]]);
    if (same || gone) add(inOld, old[i++], -1);
    if (same || !gone) add(inFresh, fresh[j++], -1);
  }
  return rows;
}

function folded(rows) {
  const near = (at) => rows.slice(Math.max(0, at - AROUND), at + AROUND + 1).some(([kind]) => kind);
  const shown = [];
  let hidden = 0;
  for (let at = 0; at <= rows.length; at++) {
    if (at < rows.length && !near(at)) { hidden++; continue; }
    if (hidden) shown.push(["gap", `${count(hidden)} unchanged line${hidden > 1 ? "s" : ""}`]);
    if (at < rows.length) shown.push(rows[at]);
    hidden = 0;
  }
  return shown;
}

function contextRows(step) {
  const other = steps[step.at + (view === "after" ? 1 : -1)];
  if (view === "after" && !other) return [["gap", "This is the last step."]];
  const own = contextOf(step), others = view === "whole" ? [] : contextOf(other);
  if (!own || !others) return [["gap", "Left out to keep this page small. acebench show has it."]];
  if (!own.length && !others.length) return [["gap", "The context is empty."]];
  if (view === "whole") return [["", own.join("\n")]];
  return folded(view === "after" ? diff(own, others) : diff(others, own));
}

function scoreOf(step, text) {
  return element("span", step.score === 1 ? "good" : step.score ? "" : "bad", text);
}

function showStep(step) {
  const block = (title, text) =>
    element("div", "", element("h4", "", title), element("div", "text", text || "(none)"));
  const aside = (title, text) =>
    text ? element("details", "", element("summary", "", title), element("div", "text", text)) : "";
  const place = step.phase === "train" ? `train, epoch ${step.epoch + 1}` : step.phase;
  const failure = step.error ? ` (failed: ${step.error})` : "";
  const feedback = step.outcome ? `${cell.told} Update: ${step.outcome}.` : "No update followed.";
  byId("fields").replaceChildren(
    element("h3", "", `Step ${count(step.at + 1)} (${place}): `,
      scoreOf(step, `score ${+step.score.toFixed(3)}${failure}`)),
    aside("Instructions", step.instructions),
    block("Input", step.input),
    element("div", "pair", block("Answer", step.answer), block("Gold answer", step.label)),
    aside("The whole attempt", step.trace),
    aside("Grader's report", step.explanation),
    element("h4", "", "Feedback"),
    element("p", "", feedback, step.unusable ? ` Unusable replies: ${step.unusable}.` : ""),
  );
  byId("size").textContent = `Context: ${count(step.chars)} characters`;
  const lines = document.createDocumentFragment();
  for (const [kind, line] of contextRows(step)) lines.append(element("div", kind, line));
  byId("context").replaceChildren(lines);
  byId("command").textContent = `acebench show DIR --cell ${cell.id} --step ${step.at + 1}`;
  byId("number").value = step.at + 1;
  for (const tab of tabs) tab.ariaPressed = tab.dataset.view === view;
}

function choose(place) {
  chosen = Math.max(0, Math.min(place, listed.length - 1));
  const first = chosen - (chosen % PAGE), page = listed.slice(first, first + PAGE);
  const focused = byId("list").contains(document.activeElement);
  byId("list").replaceChildren(...page.map((step, at) => {
    const sign = step.error ? "!" : { 0: "\u2717", 1: "\u2713" }[step.score] ?? step.score.toFixed(2);
    const row = element("button", "", element("span", "", count(step.at + 1)), scoreOf(step, sign),
      element("span", "", step.input.slice(0, 200)));
    row.ariaPressed = first + at === chosen;
    row.onclick = () => choose(first + at);
    return row;
  }));
  if (focused) byId("list").children[chosen - first].focus();
  byId("count").textContent = page.length
    ? `${count(first + 1)} to ${count(first + page.length)} of ${count(listed.length)}`
    : "No step matches.";
  byId("earlier").disabled = !first;
  byId("later").disabled = first + PAGE >= listed.length;
  byId("step").hidden = !page.length;
  if (page.length) showStep(listed[chosen]);
}

function list(from = 0) {
  const wanted = byId("find").value.toLowerCase(), passes = FILTERS[byId("filter").value];
  const found = (step) => `${step.input}\n${step.answer}`.toLowerCase().includes(wanted);
  listed = steps.filter((step) => passes(step) && (!wanted || found(step)));
  const place = listed.findIndex((step) => step.at >= from);
  choose(place < 0 ? listed.length - 1 : place);
}

function openCell(from) {
  cell = cells[byId("cell").selectedIndex];
  steps = cell.steps.map(readStep);
  list(from);
}

const tabs = document.querySelectorAll(".tabs button");
for (const tab of tabs) tab.onclick = () => { view = tab.dataset.view; choose(chosen); };
byId("cell").onchange = () => openCell(listed[chosen]?.at);
byId("filter").onchange = byId("find").oninput = () => list();
byId("number").onchange = () => list(byId("number").value - 1);
byId("earlier").onclick = () => choose(chosen - (chosen % PAGE) - PAGE);
byId("later").onclick = () => choose(chosen - (chosen % PAGE) + PAGE);
byId("list").onkeydown = (event) => {
  const move = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (move) { event.preventDefault(); choose(chosen + move); }
};

byId("status").textContent = "No step has been logged yet.";
if (cells.length) {
  for (const each of cells) byId("cell").add(new Option(each.name));
  byId("cell").selectedIndex = Math.max(0, cells.findIndex((each) => !each.id.startsWith("baseline-")));
  openCell();
  byId("status").hidden = true;
  byId("browser").hidden = false;
}
