// Teaching a class from crops.
import { $, ask, formOf, make, onFiles, readModel, report } from "./common.js";

let crops = [];

function choose(files) {
  crops = files;
  $("chosen").replaceChildren(...crops.map((file) => {
    const picture = make("img", { alt: "", onerror: () => picture.removeAttribute("src") }); // browsers show no TIFF
    const reader = Object.assign(new FileReader(), { onload: () => (picture.src = reader.result) });
    reader.readAsDataURL(file);
    const remove = make("button", { type: "button", onclick: () => choose(crops.filter((crop) => crop !== file)) }, "Remove");
    return make("figure", {}, picture, make("figcaption", {}, make("span", {}, file.name), remove));
  }));
}

onFiles($("crops"), (files) => choose([...crops, ...files]));

$("lesson").onsubmit = (event) => {
  event.preventDefault();
  report(event.submitter, $("taught"), "Teaching…", async () => {
    const { message } = await ask("review/teach", "POST", formOf(crops, { label: event.target.label.value }));
    choose([]);
    await readModel();
    return message;
  });
};
