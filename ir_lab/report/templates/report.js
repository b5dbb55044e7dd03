// Saves a plot as the SVG that is shown, or as a PNG drawn from it at 600 dpi.

function asPng(image) {
  const canvas = document.createElement("canvas");
  canvas.width = image.getAttribute("width");
  canvas.height = image.getAttribute("height");
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.toDataURL("image/png");
}

for (const button of document.querySelectorAll("button[data-file]")) {
  button.hidden = false;
  button.addEventListener("click", () => {
    const image = button.closest("figure").querySelector("img");
    const link = document.createElement("a");
    link.download = button.dataset.file;
    link.href = link.download.endsWith(".png") ? asPng(image) : image.src;
    link.click();
  });
}
