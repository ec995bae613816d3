// Keep an empty or out-of-range entry in a slider's number box from reaching Gradio, whose server-side range check
// raises TypeError on an empty value. The listeners use the capture phase, so they run before Gradio's own.
function isInvalidSliderEntry(input) {
  if (!input.matches?.(".option-slider input[type=number]")) return false;
  return input.value === "" || input.validity.rangeUnderflow || input.validity.rangeOverflow;
}

function suppressInvalidEntry(event) {
  if (isInvalidSliderEntry(event.target)) event.stopPropagation();
}

// When an invalid entry is committed, clamp it to the range, or restore the last valid value if it is empty.
function correctInvalidEntry({ target: input }) {
  if (!isInvalidSliderEntry(input)) return;
  if (input.value === "") input.value = input.closest(".option-slider").querySelector("input[type=range]").value;
  else input.value = input.validity.rangeUnderflow ? input.min : input.max;
  input.dispatchEvent(new Event("input", { bubbles: true }));
}

document.addEventListener("input", suppressInvalidEntry, { capture: true });
document.addEventListener("change", correctInvalidEntry, { capture: true });
document.addEventListener("blur", correctInvalidEntry, { capture: true });
