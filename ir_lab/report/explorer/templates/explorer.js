// Keys, completions and hovering. Every page is whole without this.

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// j and k move within a list, and h and l to the same place in its neighbour.
function move(down, across) {
  const lists = all("[data-list]").map((list) => all("[data-item]", list));
  const side = lists.findIndex((items) => items.includes(document.activeElement));
  if (side < 0) return lists[0]?.[0]?.focus();
  const items = lists[side + across] ?? lists[side];
  const place = lists[side].indexOf(document.activeElement) + down;
  items[Math.max(0, Math.min(place, items.length - 1))].focus();
}

const MOVES = { j: [1, 0], k: [-1, 0], h: [0, -1], l: [0, 1] };

document.addEventListener("keydown", (event) => {
  // Many keyboards type brackets with AltGr or Option.
  const isTyped = "[]".includes(event.key) && (event.altKey || event.getModifierState("AltGraph"));
  const isChord = event.metaKey || ((event.ctrlKey || event.altKey) && !isTyped);
  if (isChord || event.isComposing) return;
  if (event.target.matches("input, select")) {
    if (event.key !== "Escape") return;
    event.target.blur();
  } else if (Object.hasOwn(MOVES, event.key)) {
    move(...MOVES[event.key]);
  } else {
    const target = all("[data-key]").find((element) => element.dataset.key === event.key);
    if (!target) return;
    if (target.matches("input")) target.select();
    else target.click();
    target.focus();
  }
  event.preventDefault();
});

// A document lights up wherever else it stands on the page.
function showTwins(event) {
  const doc = event.target.closest("[data-doc]")?.dataset.doc;
  for (const element of all("[data-doc]")) {
    element.classList.toggle("twin", element.dataset.doc === doc);
  }
}
document.addEventListener("mouseover", showTwins);
document.addEventListener("focusin", showTwins);

// A choice by pointer applies at once. With keys it would apply at each option passed.
for (const select of all("select")) {
  let byPointer = false;
  select.addEventListener("pointerdown", () => (byPointer = true));
  select.addEventListener("keydown", () => (byPointer = false));
  select.addEventListener("change", () => byPointer && select.form.requestSubmit());
}

function offerCompletions(input, list) {
  let isAsking = false;

  function item(text) {
    const link = Object.assign(document.createElement("a"), { textContent: text, dir: "auto" });
    const fields = new URLSearchParams(new FormData(input.form));
    fields.set("q", text);
    link.href = `/search?${fields}`;
    const row = document.createElement("li");
    row.append(link);
    return row;
  }

  // One request at a time, and then another if more was typed meanwhile.
  async function ask() {
    if (isAsking) return;
    isAsking = true;
    const typed = input.value;
    const texts = await fetch(`${input.dataset.complete}&${new URLSearchParams({ q: typed })}`)
      .then((response) => response.json())
      .catch(() => []);
    isAsking = false;
    if (typed !== input.value) return ask();
    list.replaceChildren(...texts.map(item));
    list.hidden = !texts.length || document.activeElement !== input;
  }

  input.addEventListener("input", ask);
  const box = list.parentElement;
  box.addEventListener("keydown", (event) => {
    if (event.isComposing) return;
    const stops = [input, ...(list.hidden ? [] : all("a", list))];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      stops.at((stops.indexOf(event.target) + step) % stops.length).focus();
      event.preventDefault();
    } else if (event.target !== input && !["Enter", "Tab", "Shift"].includes(event.key)) {
      input.focus(); // typing goes on
      list.hidden = event.key === "Escape";
      event.stopPropagation();
    }
  });
  list.addEventListener("mousedown", (event) => event.preventDefault());
  box.addEventListener("focusout", (event) => {
    if (!box.contains(event.relatedTarget)) list.hidden = true;
  });
}

for (const input of all("[data-complete]")) {
  offerCompletions(input, all(".completions")[0]);
  if (location.hash !== `#${input.id}`) continue;
  input.focus();
  input.setSelectionRange(input.value.length, input.value.length);
}
