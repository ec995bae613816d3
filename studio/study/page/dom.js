// String children become text nodes, so user input is never parsed as markup.
export function createElement(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.includes("-") || name === "role") element.setAttribute(name, value);
    else element[name] = value;
  }
  element.append(...children.flat().filter(Boolean));
  return element;
}

export function createButton(content, onclick, properties = {}) {
  return createElement("button", { type: "button", onclick, ...properties }, content);
}

// Returns the label of a zero-based position: A, B, C, ...
export function formatPositionLabel(position) {
  return String.fromCharCode("A".charCodeAt(0) + position);
}
