// Stacked bars of each day's totals.

import { h } from "./dom.js";
import { day, number, words } from "./format.js";

/** The smallest round number at or above `value` whose half is whole. */
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return [2, 4, 6, 8, 10].map((step) => step * power).find((top) => top >= value);
}

export function chart(series, outcomes) {
  const sum = (totals) => outcomes.reduce((total, outcome) => total + totals[outcome], 0);
  const most = Math.max(...series.map(sum));
  const top = ceiling(most);
  const column = (totals) => {
    const seen = outcomes.filter((outcome) => totals[outcome]);
    const title = [
      day(totals.date),
      ...seen.map((outcome) => `${words(outcome)}: ${number(totals[outcome])}`),
    ];
    const piece = (outcome) =>
      h("span", { "data-tone": outcome, style: { height: `${(totals[outcome] / top) * 100}%` } });
    return h("div.day", { title: title.join("\n") }, seen.map(piece));
  };
  const busiest = series.find((totals) => sum(totals) === most);
  const dates = [series[0], series[series.length >> 1], series.at(-1)];
  return h(
    "figure.chart",
    {
      role: "img",
      "aria-label": `Decisions by day. The most, ${number(most)}, were on ${day(busiest.date)}.`,
    },
    h(
      "div.scale",
      [top, top / 2, 0].map((value) => h("span", number(value))),
    ),
    h("div.days", series.map(column)),
    h(
      "div.dates.row.spread",
      dates.map(({ date }) => h("span", day(date))),
    ),
  );
}
