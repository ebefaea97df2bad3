// A column is [heading, a row's key or a function of the row, a format]. Those with a format are
// numbers, and sort the largest first.

function sortableTable(label, columns, rows) {
  const valueOf = ([, key], row) => (typeof key === "function" ? key(row) : row[key]) ?? null;
  const cell = (column, row) => {
    const value = valueOf(column, row);
    if (value instanceof Node) return element("td", {}, value);
    if (column[2]) return element("td", { class: "number" }, value === null ? UNKNOWN : column[2](value));
    const text = value === null || value === "" ? UNKNOWN : String(value);
    if (text.length < 40) return element("td", {}, text);
    return element("td", { class: "name", title: text }, element("span", {}, text));
  };
  const lines = rows.map((row) => ({ row, node: element("tr", {}, columns.map((c) => cell(c, row))) }));
  const body = element("tbody", {}, lines.map((line) => line.node));

  const sortBy = (column, heading) => {
    const was = heading.getAttribute("aria-sort");
    const descending = was ? was === "ascending" : Boolean(column[2]);
    headings.forEach((each) => each.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
    lines.sort((first, second) => {
      const [a, b] = [valueOf(column, first.row), valueOf(column, second.row)];
      if (a === null || b === null) return (a === null) - (b === null);
      return (a < b ? -1 : a > b ? 1 : 0) * (descending ? -1 : 1);
    });
    lines.forEach((line) => body.append(line.node));
  };
  const headings = columns.map((column) => {
    const heading = element("th", { scope: "col", class: column[2] ? "number" : "" });
    if (column[0]) heading.append(button(column[0], () => sortBy(column, heading)));
    return heading;
  });

  const table = element("table", { "aria-label": label }, element("thead", {}, element("tr", {}, headings)), body);
  const scroller = element("div", { class: "scroll", tabindex: 0, role: "region", "aria-label": label }, table);
  if (rows.length <= 15) return scroller;
  const filter = (event) => {
    const wanted = event.target.value.toLowerCase();
    lines.forEach(({ node }) => (node.hidden = !node.textContent.toLowerCase().includes(wanted)));
  };
  const search = { type: "search", placeholder: "Filter", "aria-label": `Filter ${label}`, input: filter };
  return element("div", {}, element("input", search), scroller);
}

