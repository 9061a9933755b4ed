// Keeping and rejecting generated defects.
import { $, ask, make, report, tell } from "./common.js";

let page = 0;
let latest = 0;

export async function browse() {
  const request = ++latest;
  try {
    const query = new URLSearchParams({ label: $("class").value, page });
    const { classes, pages, cards } = await ask(`review/generated?${query}`);
    if (request !== latest) return;
    if (!$("class").length) $("class").append(new Option("all", ""), ...classes.map((name) => new Option(name, name)));
    $("place").textContent = `page ${page + 1} of ${pages}`;
    $("back").disabled = page === 0;
    $("next").disabled = page + 1 >= pages;
    $("cards").replaceChildren(...cards.map(card));
  } catch (error) {
    $("browsing").hidden = error.status === 404;
    tell($("kept"), error.message, error.status === 404 ? "muted" : "failed");
  }
}

function card({ number, kept, source, width, height, labels, caption, name }) {
  const image = make("image", { href: source, width, height });
  const picture = make("svg", { viewBox: `0 0 ${width} ${height}` }, image, make("path", { class: "drawn", d: labels }));
  const words = make("figcaption", {}, make("span", {}, caption), make("button"));
  const figure = make("figure", { title: name, "data-number": number }, picture, words);
  figure.onclick = async () => {
    try {
      const answer = await ask(`review/generated/${number}?keep=${figure.matches(".dropped")}`, "POST");
      for (const same of $("cards").querySelectorAll(`[data-number="${number}"]`)) mark(same, answer.kept);
      tell($("kept"), "A rejected defect takes its whole image with it. Your choices are remembered; save when you have finished.", "muted");
    } catch (error) {
      tell($("kept"), error.message, "failed");
    }
  };
  mark(figure, kept);
  return figure;
}

function mark(figure, kept) {
  figure.className = kept ? "" : "dropped";
  figure.querySelector("button").textContent = kept ? "Reject" : "Keep";
}

function turnTo(number) {
  page = Math.max(number, 0);
  browse();
}

$("class").onchange = () => turnTo(0);
$("back").onclick = () => turnTo(page - 1);
$("next").onclick = () => turnTo(page + 1);
$("save-kept").onclick = () =>
  report($("save-kept"), $("kept"), "Saving…", async () => (await ask("review/kept", "POST")).message);
