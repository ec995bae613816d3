// Translate the page's text nodes into Chinese. studio/web/i18n.py prepends TRANSLATIONS, and Gradio provides `element`.
// The language is stored only in the URL's `lang` parameter.
const pageUrl = new URL(location);
const isChinese = (pageUrl.searchParams.get("lang") ?? navigator.language).toLowerCase().startsWith("zh");
const languageButton = element.querySelector("#language");
languageButton.textContent = isChinese ? "English" : "中文";
languageButton.onclick = () => {
  pageUrl.searchParams.set("lang", isChinese ? "en" : "zh");
  location.assign(pageUrl);
};

// Keys with placeholders, as regular expressions. The longest is tried first, as the most specific.
const templates = Object.entries(TRANSLATIONS)
  .filter(([english]) => english.includes("{}"))
  .sort(([first], [second]) => second.length - first.length)
  .map(([english, chinese]) => {
    const literals = english.split("{}").map((literal) => literal.replace(/[.*+?^$()|[\]\\{}]/g, "\\$&"));
    return [new RegExp(`^${literals.join("(.+?)")}$`), chinese];
  });

// Try an exact key, then the templates, then each sentence separately. Unknown text is returned unchanged.
function translateText(text) {
  if (Object.hasOwn(TRANSLATIONS, text)) return TRANSLATIONS[text];
  for (const [pattern, chinese] of templates) {
    const captures = text.match(pattern)?.slice(1);
    // A placeholder never spans a sentence boundary.
    if (captures && !captures.some((capture) => /\. [A-Z±]/.test(capture))) {
      return chinese.replace(/\{\}/g, () => translateText(captures.shift()));
    }
  }
  const sentences = text.split(/(?<=\.) (?=[A-Z±])/);
  return sentences.length > 1 ? sentences.map(translateText).join("") : text;
}

function translateNode(node) {
  if (node.nodeType !== Node.TEXT_NODE) {
    node.childNodes.forEach(translateNode);
    return;
  }
  const text = node.data.trim().replace(/\s+/g, " ");
  const isExcluded = node.parentElement?.closest("[translate=no], code, script, style, .file-preview");
  if (isExcluded || !/[a-z]/i.test(text)) return;
  const translation = translateText(text);
  if (translation !== text) node.data = translation;
}

if (isChinese) {
  document.documentElement.lang = "zh-Hans";
  // Global, because a MutationObserver does not see into shadow roots such as the brush's.
  window.translateSubtree = (root) => {
    const observer = new MutationObserver((mutations) => {
      for (const mutation of mutations) {
        const nodes = mutation.type === "childList" ? [...mutation.addedNodes] : [mutation.target];
        nodes.forEach(translateNode);
      }
      observer.takeRecords(); // Discard the mutations that the translation itself caused.
    });
    translateNode(root);
    observer.observe(root, { subtree: true, childList: true, characterData: true });
  };
  window.translateSubtree(document.body);
}
