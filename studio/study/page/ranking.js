import { createButton, createElement, formatPositionLabel } from "./dom.js";

const DRAG_THRESHOLD_PX = 8;

// Makes the cards rankable by click, drag and keyboard. `ranks` holds each position's rank or null, and is updated
// in place. `footerElement` is a row with one drop slot per rank.
export function createRankingInput(cards, ranks, onChange, messages) {
  const slots = cards.map((_, index) => createSlot(index + 1));
  const cardButtons = cards.map(createCardButton);

  function createSlot(rank) {
    return createButton("", () => ranks.includes(rank) && assignRank(ranks.indexOf(rank), null), {
      className: "slot",
      tabIndex: -1,
      onpointerdown: (event) => ranks.includes(rank) && startDrag(event, ranks.indexOf(rank)),
    });
  }

  function createCardButton({ figure, image, label }, position) {
    const toggleRank = () => assignRank(position, ranks[position] ? null : findFirstUnusedRank());
    const button = createButton([image, label, createElement("span", { className: "rank" })], toggleRank, {
      className: "card-button",
      onpointerdown: (event) => startDrag(event, position),
      onkeydown: ({ key }) => {
        if (Number(key) >= 1 && Number(key) <= cards.length) assignRank(position, Number(key));
        else if (key === "Backspace" || key === "Delete") assignRank(position, null);
      },
    });
    figure.prepend(button);
    return button;
  }

  function findFirstUnusedRank() {
    return slots.findIndex((_, index) => !ranks.includes(index + 1)) + 1;
  }

  // If another position already has `rank`, the two swap ranks.
  function assignRank(position, rank) {
    if (rank && ranks.includes(rank)) ranks[ranks.indexOf(rank)] = ranks[position];
    ranks[position] = rank;
    onChange();
  }

  function findSlotIndex({ clientX, clientY }) {
    return slots.indexOf(document.elementFromPoint(clientX, clientY)?.closest(".slot"));
  }

  function startDrag(startEvent, position) {
    const preview = createElement("img", { src: cards[position].image.src, className: "drag-preview", alt: "" });
    const controller = new AbortController();
    const addListener = (type, handler) => addEventListener(type, handler, { signal: controller.signal });
    const stopDrag = () => {
      controller.abort();
      preview.remove();
      slots.forEach((slot) => slot.classList.remove("drop-target"));
    };
    addListener("pointermove", (event) => {
      const distance = Math.hypot(event.clientX - startEvent.clientX, event.clientY - startEvent.clientY);
      if (distance > DRAG_THRESHOLD_PX) document.body.append(preview);
      preview.style.translate = `${event.clientX}px ${event.clientY}px`;
      const targetIndex = preview.isConnected ? findSlotIndex(event) : -1;
      slots.forEach((slot, index) => slot.classList.toggle("drop-target", index === targetIndex));
    });
    addListener("pointerup", (event) => {
      const targetIndex = findSlotIndex(event);
      if (preview.isConnected && targetIndex >= 0) assignRank(position, targetIndex + 1);
      stopDrag();
    });
    addListener("pointercancel", stopDrag);
  }

  function renderInput() {
    cardButtons.forEach((button, position) => {
      const rank = ranks[position];
      const imageName = messages.formatImageName(formatPositionLabel(position));
      button.lastChild.textContent = rank ?? "";
      button.ariaPressed = Boolean(rank);
      button.ariaLabel = `${imageName}, ${rank ? messages.formatRank(rank) : messages.unranked}`;
    });
    slots.forEach((slot, index) => {
      const position = ranks.indexOf(index + 1);
      const caption = { 0: messages.best, [cards.length - 1]: messages.worst }[index] ?? `${index + 1}`;
      slot.replaceChildren(createElement("small", {}, caption), position < 0 ? "" : formatPositionLabel(position));
      slot.classList.toggle("occupied", position >= 0);
    });
  }

  return { footerElement: createElement("div", { className: "slots" }, slots), renderInput };
}
