// Makes a figure into an SVG or PNG that can be read without its page, by heading it with lines of text.
"use strict";

const pictureOf = (() => {
  const MARGIN = 12;
  const PNG_SCALE = 3;
  const ruler = document.createElement("canvas").getContext("2d");

  function shape(tag, attributes, ...children) {
    const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    made.append(...children);
    return made;
  }

  // SVG does not wrap text. A word is split only if it is longer than a line.
  function wrap(text, font, width) {
    ruler.font = font;
    const fits = (line) => ruler.measureText(line.trimEnd()).width <= width;
    const words = text.replace(/[\s\p{Cc}]+/gu, " ").split(/(?<= )/);
    const lines = [""];
    for (const piece of words.flatMap((word) => (fits(word) ? [word] : [...word]))) {
      if (fits(lines.at(-1) + piece)) lines[lines.length - 1] += piece;
      else lines.push(piece);
    }
    return lines;
  }

  async function headed(plot, [title, ...notes]) {
    // A null size means the size on screen, for which the labels were placed.
    const source = await Plotly.toImage(plot, { format: "svg", width: null, height: null, imageDataOnly: true });
    const drawing = new DOMParser().parseFromString(source, "image/svg+xml").documentElement;
    const { family, color } = plot.layout.font;
    const width = Number(drawing.getAttribute("width"));
    let y = MARGIN / 2;
    const lines = [[title, 700, 15], ...notes.map((note) => [note, 400, 12])].flatMap(([text, weight, size]) => {
      const style = { fill: color, "font-family": family, "font-size": size, "font-weight": weight };
      return wrap(text, `${weight} ${size}px ${family}`, width - 2 * MARGIN).map((line) =>
        shape("text", { x: MARGIN, y: (y += size + 5), ...style }, line),
      );
    });
    const top = y + MARGIN / 2;
    const height = top + Number(drawing.getAttribute("height"));
    const paper = shape("rect", { width, height, fill: "white" });
    const figure = shape("g", { transform: `translate(0 ${top})` }, ...drawing.childNodes);
    return shape("svg", { width, height, viewBox: `0 0 ${width} ${height}` }, paper, ...lines, figure);
  }

  async function rasterise(source) {
    const image = Object.assign(new Image(), { src: `data:image/svg+xml,${encodeURIComponent(source)}` });
    await image.decode();
    const canvas = new OffscreenCanvas(PNG_SCALE * image.width, PNG_SCALE * image.height);
    canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
    return canvas.convertToBlob();
  }

  return async (plot, heading, format) => {
    const source = new XMLSerializer().serializeToString(await headed(plot, heading));
    return format === "png" ? rasterise(source) : new Blob([source], { type: "image/svg+xml" });
  };
})();
