// What every page does. Its look is in page.css.
"use strict";

// On Back, a browser would put each control where it was left, and not tell the pictures.
for (const control of document.querySelectorAll("input, select")) control.autocomplete = "off";

// Whatever is too wide for its box says so, and takes the keyboard. A table keeps its row names.
function describeOverflow(box) {
  const room = box.scrollWidth - box.clientWidth;
  const pinned = box.querySelector("tbody th[scope=row]")?.getBoundingClientRect();
  // These come first: a table snaps to a column as soon as it is .wide.
  box.style.setProperty("--pinned", `${pinned?.width ?? 0}px`);
  box.style.setProperty("--visible", `${box.clientWidth}px`);
  box.classList.toggle("wide", room > 1);
  if (room > 1) box.tabIndex = 0;
  const [isAtStart, isAtEnd] = [box.scrollLeft < 1, box.scrollLeft > room - 1];
  box.dataset.cue = `${isAtStart ? "" : "← "}scroll for more${isAtEnd ? "" : " →"}`;

  if (!pinned || room <= 1) return;
  // With its first digit under the row's name, 165 would read as 65. So a cut cell is blurred.
  const cells = [...box.querySelectorAll("tr > :not(:first-child, [colspan])")];
  const [start, end] = [pinned.right, box.getBoundingClientRect().right];
  const areCut = cells.map((cell) => {
    const { left, right } = cell.getBoundingClientRect();
    return (left < start - 3 || right > end + 3) && right - left <= end - start;
  });
  cells.forEach((cell, i) => cell.classList.toggle("cut", areCut[i]));
}

for (const box of document.querySelectorAll(".scroll, .equation, pre")) {
  const update = () => describeOverflow(box);
  // The cue changes the box's height, which an observer may not do during its own call.
  const observer = new ResizeObserver(() => requestAnimationFrame(update));
  for (const element of [box, ...box.children]) observer.observe(element);
  box.addEventListener("scroll", update);
  update();
}
