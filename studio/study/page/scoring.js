import { createElement, formatPositionLabel } from "./dom.js";

const SCORES = [1, 2, 3, 4, 5];

// Adds a radio group to each card. `scores` holds each position's score or null, and is updated in place.
export function createScoringInput(cards, scores, onChange, messages) {
  const radioGroups = cards.map(({ figure, image, label }, position) => {
    const radios = SCORES.map((score) =>
      createElement("input", {
        type: "radio",
        name: `picture-${position}`,
        onchange() {
          scores[position] = score;
          onChange();
        },
      }),
    );
    const options = radios.map((radio, index) => createElement("label", {}, radio, `${SCORES[index]}`));
    const groupName = messages.formatImageName(formatPositionLabel(position));
    figure.prepend(image, label, createElement("div", { role: "radiogroup", "aria-label": groupName }, options));
    return radios;
  });

  function renderInput() {
    radioGroups.forEach((radios, position) => {
      radios.forEach((radio, index) => (radio.checked = scores[position] === SCORES[index]));
    });
  }

  return { footerElement: null, renderInput };
}
