"use strict";
const form = document.getElementById("filter");
if (form) {
  const search = form.querySelector("[type=search]");
  const entries = [...document.getElementById("entries").children].map((node) => ({
    node,
    text: node.textContent.toLowerCase(),
    packages: node.querySelector("pre"),
  }));
  const apply = () => {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const kinds = [...form.querySelectorAll(":checked")].map((box) => box.value);
    for (const { node, text } of entries) {
      node.hidden = !(kinds.includes(node.className) && words.every((word) => text.includes(word)));
    }
    const shown = entries.filter(({ node }) => !node.hidden);
    // With few matches, show the package line that matched.
    for (const { packages } of shown.length <= 5 ? shown : []) {
      if (packages && words.some((word) => packages.textContent.includes(word))) packages.parentNode.open = true;
    }
    form.querySelector("output").value = `${shown.length} of ${entries.length} shown`;
  };
  form.addEventListener("input", apply);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.hidden = false;
  apply();
}
addEventListener("beforeprint", () => document.querySelectorAll(".fold").forEach((fold) => (fold.open = true)));
