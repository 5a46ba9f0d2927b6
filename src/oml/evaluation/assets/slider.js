"use strict";
{
  const element = (id) => document.getElementById(id);
  const stops = JSON.parse(element("stops").textContent);
  const slider = element("threshold");
  const buttons = document.querySelectorAll("[data-stop]");
  const count = (value) => value.toLocaleString("en-US", { maximumFractionDigits: 2 });
  const percent = (part, whole) => (whole > 0 ? ((100 * part) / whole).toFixed(1) + "%" : "n/a");

  const show = () => {
    const at = slider.valueAsNumber;
    const [tp, fp] = [stops.tp[at], stops.fp[at]];
    const [fn, tn] = [stops.positives - tp, stops.negatives - fp];
    const rows = stops.positives + stops.negatives;
    const texts = {
      cut: stops.thresholds[at],
      tp: count(tp),
      fp: count(fp),
      fn: count(fn),
      tn: count(tn),
      flagged: `${count(tp + fp)} (${percent(tp + fp, rows)})`,
      precision: percent(tp, tp + fp),
      recall: percent(tp, stops.positives),
      accuracy: percent(tp + tn, rows),
    };
    if (stops.costs) {
      const [ofNegative, ofPositive] = stops.costs;
      texts.cost = count(
        tn * ofNegative[0] + fp * ofNegative[1] + fn * ofPositive[0] + tp * ofPositive[1],
      );
    }
    for (const [id, text] of Object.entries(texts)) element(id).textContent = text;
    slider.setAttribute("aria-valuetext", texts.cut);
    for (const button of buttons) {
      button.setAttribute("aria-pressed", Number(button.dataset.stop) === at);
    }
  };

  slider.addEventListener("input", show);
  for (const button of buttons) {
    button.addEventListener("click", () => {
      slider.value = button.dataset.stop;
      show();
    });
  }
  show();
  // A mail program that runs no scripts shows the rest of the page without the slider.
  element("explorer").hidden = false;
}
