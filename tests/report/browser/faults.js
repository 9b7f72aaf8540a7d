// Returns a sentence for each thing on the page that is clipped, overlapping or out of reach.
async () => {
  const SLACK = 1.5; // pixels
  const LONGEST_WORD = 16; // letters; a longer one may have to be broken on a phone
  const AXES = [
    ["left", "right", "overflowX", "scrollLeft", "scrollWidth", "clientWidth"],
    ["top", "bottom", "overflowY", "scrollTop", "scrollHeight", "clientHeight"],
  ];
  const faults = new Set();
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const isShown = (element) =>
    element.checkVisibility({ visibilityProperty: true }) && !element.closest("[hidden]");
  const edges = (element) => element.getBoundingClientRect().toJSON();
  const nextFrame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const name = (node) => {
    const text = node.textContent.trim() || node.closest("svg")?.ariaLabel || node.id;
    return `"${text.slice(0, 40)}"`;
  };

  function lineBoxes(text, start = 0, end = text.length) {
    const range = new Range();
    range.setStart(text, start);
    range.setEnd(text, end);
    return [...range.getClientRects()].filter((box) => box.width > 0).map((box) => box.toJSON());
  }

  // Each line of text, formula, control, and label that Matplotlib drew as outlines.
  function* pieces() {
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    for (let text; (text = walker.nextNode()); ) {
      const parent = text.parentElement;
      if (!text.data.trim() || !isShown(parent) || parent.closest("math, select, .cut")) continue;
      const boxes = lineBoxes(text);
      for (const box of boxes) yield { node: text, parent, box };
      if (boxes.length < 2) continue;
      for (const { 0: word, index } of text.data.matchAll(/[\p{L}\p{N}]+(?:[.,]\d+)*/gu)) {
        const lines = new Set(lineBoxes(text, index, index + word.length).map((box) => box.top));
        if (lines.size > 1 && word.length <= LONGEST_WORD) faults.add(`"${word}" is broken`);
      }
    }
    for (const node of all("math > *, button, input, select, g[id*=-text_]").filter(isShown)) {
      yield { node, parent: node.parentElement, box: edges(node) };
    }
  }

  // Returns the part of a piece that shows now. The rest must be within reach of a scroll.
  function visiblePart({ node, parent, box }) {
    const [part, reach] = [{ ...box }, { ...box }];
    for (let frame = parent; frame !== document.body; frame = frame.parentElement) {
      const style = getComputedStyle(frame);
      if (style.overflow === "visible") continue;
      const outer = edges(frame);
      for (const [start, end, overflow, scrolled, content, client] of AXES) {
        const scrolls = ["auto", "scroll"].includes(style[overflow]);
        const first = outer[start] - (scrolls ? frame[scrolled] : 0);
        const last = scrolls ? first + frame[content] : outer[end];
        if (reach[start] < first - SLACK || reach[end] > last + SLACK) {
          faults.add(`${name(node)} is clipped`);
        }
        if (scrolls && frame[content] > frame[client] + SLACK && frame.tabIndex < 0) {
          faults.add(`${name(frame)} scrolls, but not by keyboard`);
        }
        [reach[start], reach[end]] = [outer[start], outer[end]];
        part[start] = Math.max(part[start], outer[start]);
        part[end] = Math.min(part[end], outer[end]);
      }
    }
    if (reach.left < -SLACK || reach.right > innerWidth + SLACK) {
      faults.add(`${name(node)} is off the screen`);
    }
    return part;
  }

  function findOverlaps(shown) {
    // A slanted label's box is mostly empty, and so are the top and bottom of a line of text.
    const isSlanted = (node) => node.querySelector?.('[transform*=rotate]:not([transform*="90)"])');
    const upright = shown.filter(({ node }) => !isSlanted(node));
    upright.sort((a, b) => a.part.top - b.part.top);
    upright.forEach((a, i) => {
      for (let j = i + 1, b; (b = upright[j])?.part.top < a.part.bottom; j++) {
        const across = Math.min(a.part.right, b.part.right) - Math.max(a.part.left, b.part.left);
        const down = Math.min(a.part.bottom, b.part.bottom) - b.part.top;
        const isNested = a.node.contains(b.node) || b.node.contains(a.node);
        if (!isNested && across > SLACK && down > Math.min(a.box.height, b.box.height) / 3) {
          faults.add(`${name(a.node)} overlaps ${name(b.node)}`);
        }
      }
    });
  }

  // Scrolls a wide table from end to end. Each cell must at some point show whole, beside its name.
  async function readAcross(table) {
    const box = table.closest(".scroll");
    if (!box || box.scrollWidth <= box.clientWidth + SLACK) return;
    if (!getComputedStyle(box, "::before").content.includes("scroll")) {
      faults.add(`${name(table)} is wide, with no cue`);
    }
    if (box.scrollLeft > SLACK) faults.add(`${name(table)} opens past its first column`);
    const unread = new Set(all("td", table).filter(isShown));
    const [names, ...columns] = [...table.rows].at(-1).cells;
    for (const column of [...columns, names]) {
      box.scrollLeft = column === names ? 0 : column.offsetLeft - names.offsetWidth;
      await nextFrame();
      for (const cell of all("td", table).filter(isShown)) {
        const header = cell.parentElement.querySelector("th");
        const [{ left, right }, outer] = [edges(cell), edges(box)];
        const start = header ? edges(header).right : outer.left;
        if (!header || edges(header).left < outer.left - SLACK) {
          faults.add(`${name(table)} scrolls its row names away`);
        }
        const isLegible = getComputedStyle(cell).color !== "rgba(0, 0, 0, 0)";
        if (isLegible && left < start - 3 && right > start + 3) {
          faults.add(`${name(cell)} can be read in part`);
        }
        if (isLegible && left >= start - 3 && right <= outer.right + 3) unread.delete(cell);
      }
    }
    for (const cell of unread) faults.add(`${name(cell)} never shows whole`);
  }

  for (const details of all("details")) details.open = true;
  scrollTo(0, 0);
  await nextFrame();
  await nextFrame();
  if (document.documentElement.scrollWidth > innerWidth) faults.add("the page is too wide");
  findOverlaps([...pieces()].map((piece) => ({ ...piece, part: visiblePart(piece) })));
  await Promise.all(all("table").filter(isShown).map(readAcross));
  return [...faults];
}
