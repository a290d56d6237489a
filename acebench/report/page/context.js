// A cell's context: as it ended, as a step changed it, and the life of one line.
const AROUND = 2; // unchanged lines shown beside a change
const MAX_LINES = 5000; // more are shown as plain text, which cannot be followed
const MAX_CANDIDATES = 200;
const FILE_HEADING = /^File (.+):$/;

// Linear, not minimal: a line is kept if it is still to come on the other side.
function diff(old, fresh) {
  const tally = (lines) => lines.reduce((map, each) => add(map, each, 1), new Map());
  const add = (map, line, by) => map.set(line, (map.get(line) ?? 0) + by);
  const inOld = tally(old), inFresh = tally(fresh), rows = [];
  for (let i = 0, j = 0; i < old.length || j < fresh.length; ) {
    const same = old[i] === fresh[j];
    const blank = fresh[j] === "" && inFresh.get(old[i]);
    const gone = i < old.length && (!inFresh.get(old[i]) || (inOld.get(fresh[j]) && !blank));
    if (gone && !same) rows.push({ kind: "removed", text: old[i], at: i });
    else rows.push({ kind: same ? "" : "added", text: fresh[j], at: j });
    if (same || gone) add(inOld, old[i++], -1);
    if (same || !gone) add(inFresh, fresh[j++], -1);
  }
  return rows;
}

const gap = (text) => element("div", "gap", text);
const linesBox = (...rows) => rove(element("div", "text lines roving", rows));

function lineLink(step, at, text, kind = "", since = "") {
  if (!text.trim()) return element("div", kind, text);
  const made = link({ line: `${step.number}.${at}` }, "followed", text);
  made.className = kind;
  made.dataset.since = since;
  made.draggable = false; // so that its text can be selected
  return made;
}

function changes(from, to) {
  const old = from ? contextOf(from) : [], fresh = contextOf(to);
  if (!old || !fresh) return linesBox(gap(LEFT_OUT));
  if (!old.length && !fresh.length) return linesBox(gap("The context is empty."));
  const rows = diff(old, fresh), shown = [];
  const near = (at) => rows.slice(Math.max(0, at - AROUND), at + AROUND + 1).some((row) => row.kind);
  let hidden = 0, file = "";
  for (let at = 0; at <= rows.length; at++) {
    const row = rows[at], heading = row && FILE_HEADING.exec(row.text);
    if (heading) file = heading[1];
    if (row && !near(at)) { hidden++; continue; }
    if (hidden) shown.push(gap(counted(hidden, "unchanged line") + (row && file && !heading ? `, then in ${file}` : "")));
    if (row) shown.push(lineLink(row.kind === "removed" ? from : to, row.at, row.text, row.kind));
    hidden = 0;
  }
  return linesBox(shown);
}

// By line, the first step that was shown it.
function firstShown(cell) {
  if (cell.first) return cell.first;
  const met = new Set();
  cell.first = new Map();
  for (const step of cell.steps) {
    if (met.has(step.context)) continue;
    met.add(step.context);
    for (const line of contextOf(step) ?? []) if (!cell.first.has(line)) cell.first.set(line, step.number);
  }
  return cell.first;
}

function wholeContext(cell, step) {
  const lines = contextOf(step);
  if (!lines?.length) return linesBox(gap(lines ? "The context is empty." : LEFT_OUT));
  if (lines.length > MAX_LINES) return textBox(lines.join("\n"), "tall");
  const first = firstShown(cell);
  const box = linesBox(lines.map((line, at) => lineLink(step, at, line, "", count(first.get(line)))));
  box.classList.add("dated");
  return box;
}

const FOLLOWING = "The number is the first step that was shown the line. Choose a line to follow it.";

function showFinal(cell) {
  const last = cell.steps.at(-1), choices = {};
  cell.files.forEach(([name], at) => { choices[at] = name === "state.json" ? "Final state" : name; });
  if (last) choices.last = "Last context, line by line";
  const chosen = Object.hasOwn(choices, view.final) ? view.final : Object.keys(choices)[0];
  if (!chosen) return fill("final");
  const number = chosen === "last" ? last.context : cell.files[chosen][1];
  const bar = element("div", "tabs", tabs("final", choices, chosen), number !== null && copyButton(() => textOf(number)));
  if (chosen === "last") {
    fill("final", bar, wholeContext(cell, last), remark("What the agent was given at ", stepLink(last.number), `. ${FOLLOWING}`));
  } else {
    const shown = textBox(number === null ? LEFT_OUT : textOf(number), "tall");
    fill("final", bar, shown, remark("As the method saved it after its last update."));
  }
}

// A method that picks lines for each task may show one long after it learned it.
function origin(cell, first) {
  const before = cell.steps[first - 2], shown = ["first shown at ", stepLink(first), "."];
  if (!before) return hasFit(cell) ? ["It came from ", stepLink(0, "the fit"), "."] : "It was there from the start.";
  if (cell.picks || cell.delay || !["changed", "made"].includes(before.outcome)) {
    return ["It was ", shown, " The log does not say which update wrote it."];
  }
  const also = cell.window > 1 ? " or another of its window" : "";
  return ["It came with the update of ", stepLink(before.number), `${also}, and was `, shown];
}

function stretch(name, steps, other) {
  const mean = (some) => some.reduce((sum, step) => sum + step.score, 0) / some.length;
  const theirs = steps.map((step) => sameSample(other, step));
  return [name, count(steps.length), percent(mean(steps)), theirs.every(Boolean) ? percent(mean(theirs)) : ""];
}

function showFollowed(cell) {
  const [number, at] = view.line.split(".").map(Number), step = cell.steps[number - 1];
  const line = step && contextOf(step)?.[at];
  byId("followed").hidden = !line;
  if (!line) return;
  const holds = new Map(), known = cell.steps.filter((each) => each.context !== null);
  for (const each of known) if (!holds.has(each.context)) holds.set(each.context, contextOf(each).includes(line));
  const shown = known.filter((each) => holds.get(each.context)), first = shown[0].number, last = shown.at(-1).number;
  const groups = {
    "before it": known.filter((each) => each.number < first),
    "with it": shown,
    "later, without it": known.filter((each) => each.number > first && !holds.get(each.context)),
  };
  const rows = Object.entries(groups).filter(([, steps]) => steps.length);
  const end = last === cell.steps.length ? " It was still there at the end." : [" It was last shown at ", stepLink(last), "."];
  fill("followed",
    element("div", "tabs", element("h3", "", "One line"), link({ line: "" }, "final", "Close")),
    textBox(line),
    element("p", "", origin(cell, first), end),
    table(["steps", "samples", "score", "baseline"], rows.map(([name, steps]) => stretch(name, steps, baselineOf(cell)))),
    remark("This shows coincidence, not cause. Other lines came and went too, and the samples differ.",
      known.length < cell.steps.length && " Steps whose context is left out are not counted."),
  );
}

function candidateTable(cell) {
  const shown = cell.candidates.filter((each) => each.number <= MAX_CANDIDATES || each.kept);
  const score = (mean, rollouts) => (rollouts ? `${percent(mean)} of ${count(rollouts)}` : "");
  const rows = shown.map((each) => {
    const text = () => (each.context === null ? LEFT_OUT : textOf(each.context));
    const name = `${each.number}${each.kept ? " (kept)" : ""}: ${text().slice(0, 80) || "(empty)"}`;
    const whole = folded(element("span", each.kept ? "good" : "", name), () => [textBox(text()), copyButton(text)]);
    return [whole, score(each.dev_score, each.dev_rollouts), score(each.train_score, each.train_rollouts)];
  });
  const more = cell.candidates.length - shown.length;
  return rows.length > 0 && [
    element("h3", "", "The contexts that its fit tried"),
    table(["candidate", "dev", "train"], rows),
    remark("Each score is the mean of that many rollouts, and candidates may have met different samples. ",
      more > 0 && `acebench show --step 0 has ${count(more)} more. `,
      cell.steps.length > 0 && !shown.some((each) => each.kept) && "No scored sample was given exactly one of these. ",
      stepLink(0, "See the calls that proposed them"), "."),
  ];
}
