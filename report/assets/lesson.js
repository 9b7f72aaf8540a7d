// Plays back frames that were computed when the page was built. There is no maths here.
//
// A widget's data is a list of runs: {words, trails, frames: [{words, marks}]}.
//   words   text for the elements with that data-word
//   marks   the outline of the SVG path with that data-mark
//   trails  a point for each frame, drawn up to the current one
"use strict";

const MILLISECONDS_PER_RUN = 10000;

function bringToLife(widget) {
  const find = (selector) => widget.querySelector(selector);
  const runs = JSON.parse(find("script").textContent);
  const runSlider = find("[data-picks=run]");
  const frameSlider = find("[data-picks=frame]");
  const playButton = find("[data-does=play]");
  const isAtEnd = () => frameSlider.value === frameSlider.max;
  let timer = null;

  // Keep room for each element's longest text, so that nothing moves as the frames change.
  const everyWords = runs.flatMap((run) => [run, ...run.frames]).map((it) => it.words);
  for (const element of widget.querySelectorAll("[data-word]")) {
    const texts = everyWords.map((words) => String(words[element.dataset.word] ?? ""));
    element.dataset.longest = texts.reduce((a, b) => (b.length > a.length ? b : a));
    element.append(document.createElement("span"));
  }

  function draw() {
    const run = runs[runSlider?.value ?? 0];
    frameSlider.max = run.frames.length - 1;
    const frame = run.frames[frameSlider.value];
    const words = { ...run.words, ...frame.words };
    const marks = { ...frame.marks };
    for (const [name, points] of Object.entries(run.trails ?? {})) {
      const passed = points.slice(0, frameSlider.valueAsNumber + 1);
      marks[name] = `M${passed.join("L")}`;
      marks[`${name}_stops`] = passed.map((point) => `M${point}h0`).join("");
      marks[`${name}_ahead`] = `M${points.slice(frameSlider.valueAsNumber).join("L")}`;
    }
    for (const path of widget.querySelectorAll("[data-mark]")) {
      path.setAttribute("d", marks[path.dataset.mark]);
    }
    for (const element of widget.querySelectorAll("[data-word]")) {
      const text = String(words[element.dataset.word]);
      // A screen reader would repeat a status that is written again.
      if (element.textContent !== text) element.firstChild.textContent = text;
    }
    for (const slider of widget.querySelectorAll("input")) {
      slider.setAttribute("aria-valuetext", words[slider.dataset.picks]);
    }
  }

  function pause() {
    clearInterval(timer);
    timer = null;
    if (playButton) playButton.textContent = "Play";
  }

  function play() {
    if (isAtEnd()) frameSlider.value = 0;
    playButton.textContent = "Pause";
    timer = setInterval(() => {
      frameSlider.stepUp();
      draw();
      if (isAtEnd()) pause();
    }, MILLISECONDS_PER_RUN / frameSlider.max);
  }

  const moves = {
    back: () => frameSlider.stepDown(),
    step: () => frameSlider.stepUp(),
    reset: () => (frameSlider.value = 0),
  };
  for (const button of widget.querySelectorAll("[data-does]")) {
    button.addEventListener("click", () => {
      if (button === playButton && timer === null) play();
      else pause();
      moves[button.dataset.does]?.();
      draw();
    });
  }
  frameSlider.addEventListener("input", pause);
  // A menu chooses another story, which starts from its beginning.
  find("select")?.addEventListener("input", () => {
    pause();
    moves.reset();
  });
  widget.addEventListener("input", draw);
  draw();
}

document.querySelectorAll(".widget").forEach(bringToLife);
