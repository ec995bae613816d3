import { createButton, createElement } from "./dom.js";

// Shows `stimuli[index]`, a { name, url }. Switching images keeps the zoom and scroll position, for comparing details.
export function openZoomDialog(stimuli, index, messages) {
  const dialog = document.querySelector("#zoom");
  const caption = createElement("strong");
  const image = createElement("img", { onclick: toggleZoom });
  const pane = createElement("div", { className: "pane" }, image);

  function toggleZoom(event) {
    const x = event.offsetX / image.clientWidth;
    const y = event.offsetY / image.clientHeight;
    pane.classList.toggle("magnified");
    pane.scrollTo(x * pane.scrollWidth - pane.clientWidth / 2, y * pane.scrollHeight - pane.clientHeight / 2);
  }

  function switchImage(indexOffset) {
    index = (index + indexOffset + stimuli.length) % stimuli.length;
    image.src = stimuli[index].url;
    image.alt = caption.textContent = stimuli[index].name;
  }

  dialog.onkeydown = (event) => switchImage({ ArrowLeft: -1, ArrowRight: 1 }[event.key] ?? 0);
  dialog.replaceChildren(
    createElement(
      "nav",
      {},
      createButton("‹", () => switchImage(-1), { "aria-label": messages.previousImage, className: "secondary" }),
      caption,
      createButton("›", () => switchImage(1), { "aria-label": messages.nextImage, className: "secondary" }),
      createButton(messages.close, () => dialog.close()),
    ),
    pane,
  );
  switchImage(0);
  dialog.showModal();
}
