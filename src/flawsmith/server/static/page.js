import { $, readModel } from "./common.js";
import "./frames.js";
import { browse } from "./generated.js";
import "./teach.js";

function showTab() {
  const links = [...document.querySelectorAll("nav a")];
  const current = links.find((link) => link.hash === location.hash) ?? links[0];
  for (const link of links) link.ariaCurrent = link === current ? "page" : null;
  for (const section of document.querySelectorAll("section")) section.hidden = `#${section.dataset.tab}` !== current.hash;
  if (current.hash === "#generated") browse();
}

async function start() {
  try {
    await readModel();
  } catch (error) {
    $("sign-in").hidden = error.status !== 401;
    $("model").textContent = error.status !== 401 ? error.message : sessionStorage.token ? "That is not the token." : "";
    return;
  }
  $("sign-in").hidden = true;
  document.querySelector("main").hidden = false;
  window.onhashchange = showTab;
  showTab();
}

$("sign-in").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.token = event.target.token.value.trim();
  start();
};
// A file that misses its target would replace the page, and all that is not saved.
window.ondragover = window.ondrop = (event) => event.preventDefault();
start();
