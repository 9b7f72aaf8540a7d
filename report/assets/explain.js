// Every step is already in the page. This only chooses which one shows.
const [stepper, graph, slider, back, step, play] =
  ["stepper", "graph", "slider", "back", "step", "play"].map((id) => document.getElementById(id));
const cards = document.querySelectorAll("#steps section");
const last = cards.length - 1;
const PACE = 1500; // milliseconds a step
let timer = null;

function show(wanted) {
  const now = Math.max(0, Math.min(wanted, last));
  for (const element of stepper.querySelectorAll("[data-start]")) {
    const { start, stop = Infinity } = element.dataset;
    element.toggleAttribute("hidden", now < Number(start) || now >= Number(stop));
  }
  for (const element of stepper.querySelectorAll("[data-lit]")) {
    element.classList.toggle("lit", element.dataset.lit.split(" ").includes(String(now)));
  }
  stepper.dataset.phase = cards[now].dataset.phase;
  slider.value = now;
  slider.setAttribute("aria-valuetext", cards[now].querySelector(".phase").textContent);
  // Not `disabled`, which would drop the keyboard's focus.
  back.setAttribute("aria-disabled", now === 0);
  step.setAttribute("aria-disabled", now === last);
  centre(graph.querySelector(".box.lit"));
  if (now === last) pause();
}

// Scroll the graph alone: scrollIntoView would move the page too.
function centre(box) {
  const inner = box.getBoundingClientRect();
  const outer = graph.getBoundingClientRect();
  graph.scrollBy(
    (inner.left + inner.right - outer.left - outer.right) / 2,
    (inner.top + inner.bottom - outer.top - outer.bottom) / 2,
  );
}

function pause() {
  clearInterval(timer);
  timer = null;
  play.textContent = "Play";
}

function move(by) {
  pause();
  show(slider.valueAsNumber + by);
}

back.onclick = () => move(-1);
step.onclick = () => move(1);
slider.oninput = () => move(0);
play.onclick = () => {
  if (timer) return pause();
  play.textContent = "Pause";
  timer = setInterval(() => show(slider.valueAsNumber + 1), PACE);
  show((slider.valueAsNumber + 1) % cards.length);
};
document.onkeydown = (event) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const isOurs = event.target === document.body || stepper.contains(event.target);
  if (!by || !isOurs || event.altKey || event.metaKey) return;
  event.preventDefault();
  move(by);
};

stepper.querySelector(".controls").hidden = false;
show(0);
