// Small pieces of the page. Text from models and datasets enters it only as text nodes.
const LEFT_OUT = "Left out to keep this page small. acebench show has it.";
const count = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const ONE_DECIMAL = { minimumFractionDigits: 1, maximumFractionDigits: 1, roundingMode: "halfEven" };

// As Python rounds it: an exact half goes to the even digit.
function percent(share) {
  const value = 100 * share;
  return `${Number.isInteger(4 * value) ? value.toLocaleString("en", ONE_DECIMAL) : value.toFixed(1)}%`;
}

// Children may be nested in arrays, and false or empty ones are skipped.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  for (const child of children.flat(Infinity)) if (child) made.append(child);
  return made;
}

const fill = (id, ...children) => byId(id).replaceChildren(element("div", "", children));
const remark = (...children) => element("p", "remark", children);

// A link makes these changes to whatever the view is by then, and brings the `target` into sight.
function link(changes, target, ...children) {
  return Object.assign(element("a", "", children), { href: address(changes), changes, shows: target });
}

const stepLink = (number, text = `step ${count(number)}`) => link(unfiltered(number), "steps", text);

function textBox(text, className = "") {
  return Object.assign(element("div", `text ${className}`.trim(), text || "(none)"), { tabIndex: 0 });
}

const block = (title, text, className) =>
  element("div", "", element("h5", "", title), textBox(text, className));

// Its content is made when it is first opened.
function folded(title, content) {
  const made = element("details", "", element("summary", "", title));
  made.addEventListener("toggle", () => made.append(element("div", "", content())), { once: true });
  return made;
}

function table(header, rows) {
  const cellsOf = (tag, row) => row.map((each, at) => element(tag, at ? "number" : "", each));
  const head = element("thead", "", element("tr", "", cellsOf("th", header)));
  const body = element("tbody", "", rows.map((row) => element("tr", "", cellsOf("td", row))));
  return Object.assign(element("div", "scroll", element("table", "", head, body)), { tabIndex: 0 });
}

// Links that set one key of the view. `choices` go from its values to their names.
function tabs(key, choices, chosen) {
  return Object.entries(choices).map(([value, name]) => {
    const tab = link({ [key]: value }, null, name);
    tab.id = `${key}-${value}`;
    tab.className = "tab";
    tab.ariaCurrent = value === chosen;
    return tab;
  });
}

function copyButton(text) {
  const button = element("button", "copy", "Copy");
  button.ariaLive = "polite";
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(text());
      button.textContent = "Copied";
    } catch {
      button.textContent = "The browser would not copy: select the text";
    }
  };
  return button;
}

// In a `.roving` group, one link takes the Tab key and the arrow keys reach the others.
function rove(group, first) {
  const links = group.querySelectorAll("a");
  for (const each of links) each.tabIndex = each === (first ?? links[0]) ? 0 : -1;
  return group;
}

document.addEventListener("keydown", (event) => {
  const group = event.target.closest(".roving");
  const far = Infinity, moves = { ArrowUp: -1, ArrowLeft: -1, ArrowDown: 1, ArrowRight: 1 };
  const move = { ...moves, PageUp: -10, PageDown: 10, Home: -far, End: far }[event.key];
  if (!group || !move || event.altKey || event.metaKey) return;
  event.preventDefault();
  if (group.move) return group.move(move);
  const links = [...group.querySelectorAll("a")];
  const next = links[Math.max(0, Math.min(links.indexOf(event.target) + move, links.length - 1))];
  rove(group, next);
  next?.focus();
});
