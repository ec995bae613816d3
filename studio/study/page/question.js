import { createButton, createElement, formatPositionLabel } from "./dom.js";
import { createRankingInput } from "./ranking.js";
import { createScoringInput } from "./scoring.js";
import { openZoomDialog } from "./zoom.js";

const IMAGE_RETRY_DELAY_MS = 2000;

// Returns the elements of one question. `values` holds each position's rank or score, or null, and is updated in place.
export function renderQuestion({ view, messages, language, basePath, values, saveDraft, submitAnswer }) {
  const getImageUrl = (imageKey) => `${basePath}/${view.ticket}/${view.first_step_of_case}/${imageKey}.png`;
  const roles = view.has_style ? ["content", "style"] : ["content"];
  const references = roles.map((role) => ({ name: messages[role], url: getImageUrl(role) }));
  const outputs = values.map((_, position) => ({
    name: messages.formatImageName(formatPositionLabel(position)),
    url: getImageUrl(position),
  }));
  const stimuli = [...references, ...outputs];

  function createCard({ name, url }, index) {
    const image = createElement("img", { src: url, alt: name, draggable: false, onload: handleChange });
    image.onerror = () => setTimeout(() => image.isConnected && (image.src = url), IMAGE_RETRY_DELAY_MS);
    const zoomImage = () => openZoomDialog(stimuli, index, messages);
    const zoomButton = createButton("", zoomImage, { className: "zoom-button", "aria-label": messages.formatZoomLabel(name) });
    const figure = createElement("figure", {}, zoomButton);
    if (index < references.length) {
      figure.prepend(image, createElement("figcaption", {}, name));
      image.onclick = zoomImage;
      return { figure, image };
    }
    const label = createElement("span", { className: "letter" }, formatPositionLabel(index - references.length));
    return { figure, image, label };
  }

  const cards = stimuli.map(createCard);
  const referenceCards = cards.slice(0, references.length);
  const outputCards = cards.slice(references.length);
  const createInput = view.mode === "ranking" ? createRankingInput : createScoringInput;
  const { footerElement, renderInput } = createInput(outputCards, values, handleChange, messages);
  const nextButton = createButton(messages.next, submitAnswer, { id: "next" });
  const clearButton = createButton(messages.clear, clearValues, { className: "secondary" });

  function clearValues() {
    values.fill(null);
    handleChange();
  }

  function handleChange() {
    if (nextButton.isConnected) saveDraft(values);
    renderInput();
    // An answer is valid only after every image has loaded.
    nextButton.disabled = values.includes(null) || cards.some(({ image }) => !image.naturalWidth);
  }

  handleChange();
  return [
    renderPrompt(view, messages, language),
    createElement(
      "div",
      { className: "stimuli" },
      createElement("div", { className: "references" }, referenceCards.map((card) => card.figure)),
      createElement("div", { className: `outputs ${view.mode}` }, outputCards.map((card) => card.figure)),
    ),
    createElement("footer", {}, footerElement, clearButton, nextButton),
  ];
}

// `view.criterion` is null in an attention check.
function renderPrompt(view, messages, language) {
  const heading = view.criterion ? view.criterion.name[language] : messages.attentionCheck;
  const explanation = view.criterion ? view.criterion.explanation[language] : formatAttentionCheck(view, messages);
  const hint = messages[`${view.mode}Hint`];
  return createElement(
    "div",
    { className: "prompt" },
    createElement("p", { className: "progress-text" }, `${messages.formatProgress(view)} · ${hint}`),
    createElement("h1", { tabIndex: -1 }, heading),
    createElement("p", { id: "explanation" }, explanation),
  );
}

function formatAttentionCheck({ mode, asked_for: expectedValues, pictures: imageCount }, messages) {
  if (mode !== "ranking") return messages.formatExpertCheck(expectedValues[0]);
  const findLabel = (rank) =>
    formatPositionLabel(Number(Object.keys(expectedValues).find((position) => expectedValues[position] === rank)));
  return messages.formatRankingCheck(findLabel(1), findLabel(imageCount));
}
