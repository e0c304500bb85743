// The rules are those of common/search.py. JavaScript has no casefold, and this comes to the same.
const folded = (text) =>
  text.toLowerCase().toUpperCase().toLowerCase().replaceAll("ς", "σ").normalize().replace(/\s+/g, " ").trim();

for (const section of document.querySelectorAll(".searchable")) {
  const [search, filter, shown] = ["input", "select", "output"].map((name) => section.querySelector(name));
  const cards = [...section.querySelectorAll(":scope > .card")];

  // With a line break between its parts, so that no match runs from one into the next.
  const texts = cards.map((card) =>
    [...card.querySelectorAll("header > *, p")]
      .flatMap((part) => [part.textContent, part.dataset.unescaped ?? ""])
      .map(folded)
      .join("\n"),
  );

  function update() {
    const typed = search.value.matchAll(new RegExp(search.dataset.term, "g"));
    const terms = [...typed].map(([, phrase, word]) => folded(phrase ?? word));
    cards.forEach((card, n) => {
      const isOfKind = !filter.value || (card.dataset.kinds ?? "").split(" ").includes(filter.value);
      card.hidden = !(isOfKind && terms.every((term) => texts[n].includes(term)));
    });
    shown.textContent = `${cards.filter((card) => !card.hidden).length} shown`;
  }

  search.addEventListener("input", update);
  filter.addEventListener("input", update);
  update();
}
