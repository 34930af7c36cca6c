// Light or dark: the system's choice, until the user makes another.

const root = document.documentElement;
const systemTheme = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");

root.style.colorScheme = localStorage.getItem("theme") ?? "";

document.addEventListener("click", (event) => {
  if (!event.target.closest("#theme")) return;
  const wanted = (root.style.colorScheme || systemTheme()) === "dark" ? "light" : "dark";
  root.style.colorScheme = wanted === systemTheme() ? "" : wanted;
  localStorage.setItem("theme", root.style.colorScheme);
});
