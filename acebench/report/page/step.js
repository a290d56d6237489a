// One step: the sample, two attempts side by side, what the method made of it, and the change.
const scoreOf = (step, text) => element("span", step.score === 1 ? "good" : step.score ? "" : "bad", text);
const scoreText = (score) => `score ${+score.toPrecision(3)}`;
const scored = (step) => scoreOf(step, scoreText(step.score) + (step.error ? ` (failed: ${step.error})` : ""));
const capital = (text) => text.slice(0, 1).toUpperCase() + text.slice(1);

function sent(call) {
  const parts = () => call.prompt?.map(([role, text]) => block(role, textOf(text), "tall")) ?? textBox(LEFT_OUT);
  return folded("Prompt as sent", parts);
}

// Roles such as the Reflector reply with a JSON object, which reads better a key at a time.
function readable(text) {
  const plain = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  const isRecord = (value) => value?.constructor === Object && Object.keys(value).length > 0;
  const inline = (value) => (isRecord(value) ? Object.entries(value).map(([key, part]) => `${key}: ${plain(part)}`).join("; ") : plain(value));
  const entry = ([key, value]) => {
    const items = Array.isArray(value) && value.length > 0 && value.map((each) => `\n- ${inline(each)}`);
    return items ? `${key}:${items.join("")}` : `${key}: ${inline(value)}`;
  };
  try {
    return text.trimStart().startsWith("{") ? Object.entries(JSON.parse(text)).map(entry).join("\n") : text;
  } catch {
    return text;
  }
}

function exchange(call, title) {
  const reply = textOf(call.reply), shown = readable(reply) || reply;
  return element("div", "call",
    block([title, call.flaws && element("span", "bad", ` (${call.flaws})`)], shown, "reply"),
    sent(call),
    shown !== reply && folded("Reply as received", () => textBox(reply)),
  );
}

function turn({ said, code, output, failure, kind }, at) {
  const ran = textOf(code) || textOf(output);
  return element("div", "turn",
    element("h5", "", `Turn ${at + 1}`, !ran && ": nothing was run", kind !== "code" && `: ${kind}`),
    textOf(said) && element("p", "said", textOf(said)),
    ran && [textBox(textOf(code), "code"), block(failure ? `Failed: ${failure}` : "Output", textOf(output), "output")],
  );
}

function toolCall({ call, result, failure }, at) {
  return element("div", "turn tool",
    block(`Tool call ${at + 1}`, textOf(call), "code"),
    block(failure ? element("span", "bad", `Failed: ${failure}`) : "Result", textOf(result), "output"),
  );
}

// Turns and tool calls already tell what the agent's replies held, so those are folded away.
function attempt(cell, step) {
  const calls = step.calls.filter((call) => call.stage !== "update");
  const trace = textOf(step.trace), explanation = textOf(step.explanation);
  const title = (call) => ({ solve: "Reply", grade: "The judge", tool: `Within a tool: ${call.title}` })[call.stage] ?? `Before the attempt: ${call.title}`;
  const isOnlyAnswer = (call) => call.stage === "solve" && !call.flaws && textOf(call.reply).trim() === textOf(step.answer);
  const shown = (call) => (isOnlyAnswer(call) ? element("div", "call", sent(call)) : exchange(call, title(call)));
  const judging = calls.filter((call) => call.stage === "grade"), own = calls.filter((call) => call.stage !== "grade");
  const last = calls.findLast((call) => call.stage === "solve");
  const isNew = trace && !calls.some((call) => textOf(call.reply).trim() === trace.trim());
  const isTold = judging.some((call) => readable(textOf(call.reply)).includes(explanation));
  return element("div", "attempt",
    element("h4", "", `${cell.name}: `, scored(step)),
    block(["Answer", step.aboutAnswer && ` (${step.aboutAnswer})`], textOf(step.answer), "answer"),
    step.toolCalls?.map(toolCall),
    step.turns?.map(turn),
    step.toolCalls && !step.turns && last && !isOnlyAnswer(last) && exchange(last, "Last reply"),
    step.turns || step.toolCalls
      ? folded("Every prompt and reply", () => own.map((call) => exchange(call, call.title)))
      : own.map(shown),
    isNew && folded("The agent's own account", () => textBox(trace, "tall")),
    judging.map(shown),
    explanation && !isTold && block("Grader's report", explanation),
  );
}

function update(cell, step) {
  const retries = new Map(step.retries), calls = step.calls.filter((call) => call.stage === "update");
  const title = (call) => {
    if (!call.attempt) return capital(call.title.replace("update, ", ""));
    return `Retry ${call.attempt}: ${typeof retries.get(call.attempt) === "number" ? scoreText(retries.get(call.attempt)) : "not graded"}`;
  };
  const none = calls.length ? "The update did not finish." : step.frozen ?? "No update followed.";
  const given = step.spoilt ? element("span", "bad", step.spoilt) : cell.told;
  const told = step.outcome ? [given, ` Update: ${step.outcome}.`] : none;
  return element("div", "update",
    element("h4", "", "What the method made of it"),
    element("p", "", told, step.unusable && ` Unusable replies: ${step.unusable}.`),
    calls.map((call) => exchange(call, title(call))),
    step.stored && block("The example that was stored", textOf(step.stored), "stored"),
  );
}

const PICKED = "This method seems to pick what it shows for each task, so what a context lacks may still be stored.";

// Between two sets of picked examples, a difference would show removals that are none.
function contextPart(cell, step) {
  const changed = cell.steps.some((each) => each.stored) ? {} : { after: "Change after this step", before: "Change before it" };
  const choices = { ...changed, whole: "Whole" };
  const usual = step.outcome && !cell.delay && !cell.picks ? "after" : "whole";
  const chosen = Object.hasOwn(choices, view.view) ? view.view : usual;
  const next = cell.steps[step.number];
  const inFinal = cell.files.length > 0 && [" Its update is in ", link({ final: "" }, "final", "the final state"), "."];
  const shown = {
    after: () => (next ? changes(step, next) : remark("No step came after this one.", inFinal)),
    before: () => changes(cell.steps[step.number - 2], step),
    whole: () => [wholeContext(cell, step), step.chars > 0 && remark(FOLLOWING)],
  };
  return [
    element("h4", "", `Context: ${counted(step.chars, "character")}`),
    element("div", "tabs", tabs("view", choices, chosen), step.context !== null && copyButton(() => textOf(step.context))),
    Object.assign(element("div", "", shown[chosen]()), { id: "context" }),
    cell.picks && remark(PICKED),
  ];
}

function inTerminal(cell, number) {
  const folder = document.querySelector("main").dataset.folder;
  return remark("In a terminal: ", element("code", "", `acebench show ${folder} --cell ${cell.id} --step ${number}`));
}

function showStep(cell, step, other) {
  const sample = samples[step.sample], theirs = sameSample(other, step), instructions = textOf(sample.instructions);
  fill("step",
    element("h3", "", `Step ${count(step.number)} of ${count(cell.steps.length)} (${step.place ?? step.phase})`),
    instructions && folded("Instructions", () => textBox(instructions, "tall")),
    "period" in sample && element("p", "period", `Period: ${textOf(sample.period)}`),
    block("Input", textOf(sample.input), "input"),
    block("Gold answer", textOf(sample.label), "label"),
    "was" in sample && block("Gold answer before the rules changed", textOf(sample.was), "was"),
    element("div", theirs ? "pair" : "", attempt(cell, step), theirs && attempt(other, theirs)),
    other && !theirs && remark(`${other.name} has no attempt at this sample.`),
    update(cell, step),
    contextPart(cell, step),
    inTerminal(cell, step.number),
  );
}

function showFit(cell) {
  fill("step",
    element("h3", "", "Step 0: the fit"),
    remark("The method's own calls. The terminal also has those of the agent's rollouts."),
    cell.fit.map((call) => exchange(call, capital(call.title))),
    inTerminal(cell, 0),
  );
}
