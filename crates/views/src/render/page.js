// Search, folding and keyboard navigation for a plan's page.

const search = /** @type {HTMLInputElement} */ (document.getElementById("search"));
const destructive = /** @type {HTMLInputElement} */ (document.getElementById("destructive"));
const matches = /** @type {HTMLOutputElement} */ (document.getElementById("matches"));
const entries = [...document.querySelectorAll("details")].map((element) => ({
  element,
  text: `${element.dataset.addresses ?? ""} ${element.textContent}`.toLowerCase(),
}));

/** Shows the entries that contain every search term, and the sections that have any. */
function filterEntries() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const isFiltered = words.length > 0 || destructive.checked;
  for (const { element, text } of entries) {
    const isSelected = !destructive.checked || element.classList.contains("destroys");
    element.hidden = !isSelected || !words.every((word) => text.includes(word));
  }
  for (const section of document.querySelectorAll("section")) {
    section.hidden = isFiltered && !section.querySelector("details:not([hidden])");
  }
  const shown = entries.filter(({ element }) => !element.hidden);
  matches.value = isFiltered ? `${shown.length} of ${entries.length}` : "";
}

/** @param {boolean} open Whether every entry shows its diff. */
function setEntriesOpen(open) {
  for (const { element } of entries) {
    element.open = open;
  }
}

/** @param {Element | null | undefined} element */
function focusElement(element) {
  /** @type {HTMLElement | null | undefined} */ (element)?.focus();
}

/**
 * Returns the graph's edges whose `end` is `node`.
 * @param {Element} node
 * @param {"from" | "to"} end
 */
function findEdges(node, end) {
  return [...document.querySelectorAll(`path[data-${end}="${node.id}"]`)];
}

/** @param {Element | null} node The node whose edges are highlighted. */
function selectEdges(node) {
  for (const edge of document.querySelectorAll("path.selected")) {
    edge.classList.remove("selected");
  }
  for (const edge of node ? [...findEdges(node, "from"), ...findEdges(node, "to")] : []) {
    edge.classList.add("selected");
  }
}

/**
 * Returns the link of `links` to which `key` moves the focus from `link`.
 * @param {HTMLElement[]} links
 * @param {HTMLElement} link
 * @param {string} key
 */
function findNextLink(links, link, key) {
  const index = links.indexOf(link);
  switch (key) {
    case "ArrowUp":
      return links[index - 1];
    case "ArrowDown":
      return links[index + 1];
    case "Home":
      return links[0];
    case "End":
      return links.at(-1);
    case "ArrowLeft":
      return document.getElementById(findEdges(link, "to")[0]?.getAttribute("data-from") ?? "");
    case "ArrowRight":
      return document.getElementById(findEdges(link, "from")[0]?.getAttribute("data-to") ?? "");
  }
}

/** @param {Element} group Its links become one tab stop, within which the arrow keys move. */
function enableArrowKeys(group) {
  const links = /** @type {HTMLElement[]} */ ([...group.querySelectorAll("a[href], a[id]")]);
  let tabStop = links[0];
  for (const link of links) {
    link.tabIndex = link === tabStop ? 0 : -1;
    link.addEventListener("focus", () => {
      tabStop.tabIndex = -1;
      tabStop = link;
      link.tabIndex = 0;
      selectEdges(link);
    });
    link.addEventListener("pointerenter", () => selectEdges(link));
    link.addEventListener("keydown", (event) => {
      const next = event.altKey || event.metaKey ? null : findNextLink(links, link, event.key);
      if (next) {
        event.preventDefault();
        focusElement(next);
      }
    });
    link.addEventListener("click", (event) => followLink(link, event));
  }
}

/**
 * Shows and focuses the target of `link`, even if a filter hides it or it is folded.
 * @param {Element} link
 * @param {Event} event
 */
function followLink(link, event) {
  const target = document.getElementById(link.getAttribute("href")?.slice(1) ?? "");
  if (target?.closest("[hidden]")) {
    search.value = "";
    destructive.checked = false;
    filterEntries();
  }
  if (target?.matches("details")) {
    event.preventDefault();
    target.toggleAttribute("open", true);
    target.scrollIntoView();
    focusElement(target.querySelector("summary"));
  }
}

document.querySelectorAll("[data-roving]").forEach(enableArrowKeys);
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== search) {
    event.preventDefault();
    search.focus();
  }
});
search.addEventListener("input", filterEntries);
destructive.addEventListener("change", filterEntries);
document.getElementById("unfold")?.addEventListener("click", () => setEntriesOpen(true));
document.getElementById("fold")?.addEventListener("click", () => setEntriesOpen(false));
