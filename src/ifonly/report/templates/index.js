// Adds search and sorting to the index. The report is whole without them.
const table = document.querySelector("table.index");
const rows = [...table.tBodies[0].rows];
const tools = document.querySelector(".tools");
const [box, count] = [tools.querySelector("input"), tools.querySelector("output")];
const texts = new Map(rows.map((row) => [row, row.textContent.toLowerCase()]));
tools.hidden = false;

box.addEventListener("input", () => {
  const words = box.value.toLowerCase().split(/\s+/);
  for (const row of rows) {
    row.hidden = !words.every((word) => texts.get(row).includes(word));
    const article = document.getElementById(row.dataset.case);
    if (article) article.hidden = row.hidden;
  }
  count.value = `${rows.filter((row) => !row.hidden).length} of ${rows.length} shown`;
});

const order = new Intl.Collator("en", { numeric: true });
const headings = [...table.tHead.rows[0].cells];
headings.forEach((heading, at) => {
  const button = Object.assign(document.createElement("button"), { type: "button" });
  button.append(...heading.childNodes);
  heading.append(button);
  button.addEventListener("click", () => {
    const way = heading.ariaSort === "ascending" ? -1 : 1;
    headings.forEach((each) => each.removeAttribute("aria-sort"));
    heading.ariaSort = way > 0 ? "ascending" : "descending";
    const key = (row) => row.cells[at].textContent.trim();
    const blank = (row) => key(row) === "";
    table.tBodies[0].append(...[...rows].sort((a, b) => blank(a) - blank(b) || way * order.compare(key(a), key(b))));
  });
});
