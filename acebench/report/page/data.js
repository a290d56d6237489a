// The run's data, and the view that the address holds.
const byId = (id) => document.getElementById(id);

async function unpack() {
  const packed = atob(byId("data").textContent), bytes = new Uint8Array(packed.length);
  for (let at = 0; at < packed.length; at++) bytes[at] = packed.charCodeAt(at);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

const { cells, samples, texts } = await unpack();
for (const cell of cells) cell.steps.forEach((step, at) => { step.number = at + 1; });

// A long text is stored as edits to an earlier one. The latest are kept, to build the next on.
const KEPT_TEXTS = 64;
const built = new Map();

function linesOf(number) {
  if (typeof texts[number] === "string") return texts[number] ? texts[number].split("\n") : [];
  const chain = [];
  let base = number;
  for (; base !== null && !built.has(base); base = texts[base][0]) chain.push(base);
  let lines = built.get(base) ?? [];
  for (const each of chain.reverse()) lines = edited(lines, texts[each][1]);
  built.delete(number);
  built.set(number, lines);
  if (built.size > KEPT_TEXTS) built.delete(built.keys().next().value);
  return lines;
}

function edited(old, edits) {
  const lines = [];
  for (const edit of edits) {
    if (typeof edit === "number") lines.push(texts[edit]);
    else if (Array.isArray(edit)) lines.push(edit.map((number) => texts[number]).join(""));
    else for (let at = 0; at < edit.count; at++) lines.push(old[edit.from + at]);
  }
  return lines;
}

const textOf = (number) => linesOf(number).join("\n");
const inputOf = (step) => textOf(samples[step.sample].input);
// It is null if the page had no room for it.
const contextOf = (step) => (step.context === null ? null : linesOf(step.context));
const hasFit = (cell) => cell.fit.length > 0 || cell.candidates.length > 0;
const cellNamed = (id) => cells.find((cell) => cell.id === id);

// The other cell's latest attempt at the same sample. A retest is asked twice, and each has its own.
const attemptKey = (step) => `${step.sample} ${step.retest ?? 0}`;

function sameSample(other, step) {
  if (!other) return undefined;
  other.bySample ??= new Map(other.steps.map((each) => [attemptKey(each), each]));
  return other.bySample.get(attemptKey(step));
}

const baselineOf = (cell) => cellNamed(cell.baseline);

const DEFAULTS = { cell: "", beside: "", show: "all", phase: "", find: "", step: "", view: "", final: "", line: "" };
const view = { ...DEFAULTS };

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const key in DEFAULTS) view[key] = given.get(key) ?? DEFAULTS[key];
  const cell = cellNamed(view.cell) ?? cells.find((each) => each.isLive) ?? cells[0], unknown = [];
  for (const id of [view.cell, view.beside === "nothing" ? "" : view.beside]) {
    if (id && !cellNamed(id)) unknown.push(`This page has no cell "${id}".`);
  }
  const isStep = Boolean(cell.steps[view.step - 1]) || (view.step === "0" && hasFit(cell));
  if (view.step && !isStep) unknown.push(`There is no step ${view.step}: the last is ${cell.steps.length}.`);
  byId("unknown").textContent = unknown.length ? `${unknown.join(" ")} This is ${cell.name}.` : "";
  byId("unknown").hidden = !unknown.length;
  view.cell = cell.id;
}

function address(changes) {
  const entries = Object.entries({ ...view, ...changes });
  return `#${new URLSearchParams(entries.filter(([key, value]) => String(value) !== DEFAULTS[key]))}`;
}

// No filter hides the step that this leads to.
const unfiltered = (step) => ({ show: "all", phase: "", find: "", step });
