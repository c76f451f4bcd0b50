// What keeps itself up to date.

import { fill, h } from "./dom.js";
import { problem } from "./widgets.js";

// Rows must not move while someone is about to press one's button.
const isAiming = () => document.querySelector("td:hover button, td button:focus-visible");

/**
 * Call `load` every few seconds while the tab is shown, and `draw` when its result has changed.
 * Returns the place where failures appear, and a function that loads at once.
 */
export function live(load, draw, signal, seconds) {
  const trouble = h("div", { hidden: true });
  let shown;
  let latest = 0;
  let running = 0;
  const refresh = async () => {
    const turn = ++latest;
    running++;
    try {
      const result = await load();
      if (turn !== latest || signal.aborted) return;
      trouble.hidden = true;
      const snapshot = JSON.stringify(result);
      if (snapshot !== shown) draw(result);
      shown = snapshot;
    } catch (error) {
      if (turn === latest && !signal.aborted) fill(trouble, problem(error)).hidden = false;
    } finally {
      running--;
    }
  };
  const timer = setInterval(() => document.hidden || running || isAiming() || refresh(), seconds * 1000);
  signal.addEventListener("abort", () => clearInterval(timer));
  return { trouble, refresh };
}

export function countdown(until) {
  const element = h("time", { datetime: until });
  const tick = () => {
    const seconds = Math.max(0, Math.ceil((new Date(until) - Date.now()) / 1000));
    element.textContent = `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
  };
  const timer = setInterval(() => (element.isConnected ? tick() : clearInterval(timer)), 1000);
  tick();
  return element;
}
