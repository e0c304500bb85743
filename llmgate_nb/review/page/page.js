const [search, filter, shown] = ["search", "filter", "shown"].map((id) => document.getElementById(id));
const articles = [...document.querySelectorAll("article")];

// With a line break between its parts, so that no match runs from one into the next.
const texts = articles.map((article) =>
  [...article.querySelectorAll("h3, header span, p")]
    .map((part) => part.textContent)
    .join("\n")
    .normalize()
    .toLowerCase(),
);

function update() {
  const words = search.value.normalize().toLowerCase().trim();
  articles.forEach((article, n) => {
    const isOfKind = !filter.value || article.classList.contains(filter.value);
    article.hidden = !(isOfKind && texts[n].includes(words));
  });
  shown.textContent = `${articles.filter((article) => !article.hidden).length} shown`;
}

if (articles.length) {
  search.addEventListener("input", update);
  filter.addEventListener("input", update);
  update();
}
