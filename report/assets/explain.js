// Every step is already in the page. This only chooses which one shows.
const stepper = document.querySelector(".stepper");
const [graph, slider, back, step, play, total] =
  [".graph", "input", ".back", ".step", ".play", ".total"].map((part) => stepper.querySelector(part));
const cards = stepper.querySelectorAll(".steps section");
const last = cards.length - 1;
const PACE = 1500; // milliseconds a step
let timer = null;

const show = (wanted) => {
  const now = Math.max(0, Math.min(wanted, last));
  for (const element of stepper.querySelectorAll("[data-start]")) {
    const { start, stop } = element.dataset;
    element.toggleAttribute("hidden", now < Number(start) || now >= Number(stop));
  }
  for (const element of stepper.querySelectorAll("[data-lit]")) {
    element.classList.toggle("lit", element.dataset.lit.split(" ").includes(String(now)));
  }
  stepper.dataset.phase = cards[now].dataset.phase;
  total.textContent = cards[now].dataset.total;
  slider.value = now;
  slider.setAttribute("aria-valuetext", cards[now].querySelector(".phase").textContent);
  // Not `disabled`, which would drop the keyboard's focus.
  back.setAttribute("aria-disabled", now === 0);
  step.setAttribute("aria-disabled", now === last);
  centre([...graph.querySelectorAll(".box.lit")].map((box) => box.getBoundingClientRect()));
  if (now === last) pause();
};

// Scroll the graph alone: scrollIntoView would move the page too.
const centre = (boxes) => {
  if (!boxes.length) return;
  const frame = graph.getBoundingClientRect();
  const offset = (start, end) =>
    (Math.min(...boxes.map((box) => box[start])) + Math.max(...boxes.map((box) => box[end]))
      - frame[start] - frame[end]) / 2;
  graph.scrollBy(offset("left", "right"), offset("top", "bottom"));
};

const pause = () => {
  clearInterval(timer);
  timer = null;
  play.textContent = "Play";
};

const move = (by) => {
  pause();
  show(slider.valueAsNumber + by);
};

back.onclick = () => move(-1);
step.onclick = () => move(1);
slider.oninput = () => move(0);
play.onclick = () => {
  if (timer) return pause();
  play.textContent = "Pause";
  timer = setInterval(() => show(slider.valueAsNumber + 1), PACE);
  show((slider.valueAsNumber + 1) % cards.length);
};
document.addEventListener("keydown", (event) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const { target } = event;
  const isOurs = target === document.body || stepper.contains(target);
  const scrolls = target !== document.body && target.scrollWidth > target.clientWidth + 1;
  if (!by || !isOurs || scrolls || event.altKey || event.metaKey) return;
  event.preventDefault();
  move(by);
});

stepper.querySelector(".controls").hidden = false;
show(0);
