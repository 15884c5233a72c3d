export function render({ model, el }) {
  let timer
  // A page that is out of the document has no use for frames, but Jupyter may put it back.
  const ask = () => (el.isConnected ? model.send_msg("frame") : wait(1000))
  const afterPainting = () => (document.hidden ? ask() : requestAnimationFrame(ask))
  const wait = (milliseconds) => {
    clearTimeout(timer)
    timer = setTimeout(afterPainting, milliseconds)
  }
  model.on("answer", () => wait(model.answer[1]))
  model.on("remove", () => clearTimeout(timer))
  wait(100)
}
