// A click on a heading sorts its table: up, then down, then back to the printed order.
// Blank and withheld cells stay last. The page reads the same without this script.
for (const table of document.querySelectorAll("table")) {
  const body = table.tBodies[0];
  if (!table.tHead || !body || body.rows.length < 3) continue;
  const printed = [...body.rows];
  const headings = [...table.tHead.rows[0].cells];
  const words = new Intl.Collator("en", { numeric: true });

  headings.forEach((heading, column) => {
    const isText = heading.classList.contains("text");
    const valueOf = (row) => {
      const text = row.cells[column].textContent.trim();
      if (isText) return text === "" || text === "–" ? null : text;
      const number = text.replace("−", "-").replace("∞", "1e999").replaceAll(",", "").match(/-?\d[\d.e]*/);
      return number && parseFloat(number[0]);
    };
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    heading.addEventListener("click", () => {
      const order = { none: "ascending", ascending: "descending" }[heading.getAttribute("aria-sort") || "none"];
      for (const other of headings) other.removeAttribute("aria-sort");
      if (!order) return body.append(...printed);
      heading.setAttribute("aria-sort", order);
      const compare = (first, second) => {
        const a = valueOf(first), b = valueOf(second);
        if (a === null || b === null) return (a === null) - (b === null);
        return (order === "ascending" ? 1 : -1) * (isText ? words.compare(a, b) : a - b);
      };
      body.append(...[...printed].sort(compare));
    });
  });
}
