export function render({ model, el, view }) {
  let timer
  let askedAt = 0
  // A page that is out of the document has no use for frames, but Jupyter may put it back.
  const ask = () => {
    if (!el.isConnected) return wait(1000)
    // In Jupyter, Panel holds each message back for 50 ms in case more follow. Ours never come in bursts.
    for (const root of view.model.document?.roots() ?? []) {
      if (root.type.endsWith("CommManager") && root.debounce) root.setv({ debounce: 0 }, { sync: false })
    }
    askedAt = performance.now()
    model.send_msg("frame")
  }
  const afterPainting = () => (document.hidden ? ask() : requestAnimationFrame(ask))
  const wait = (milliseconds) => {
    clearTimeout(timer)
    timer = setTimeout(afterPainting, milliseconds)
  }
  // Counted from the question, so that the journey to Python and back is part of the wait.
  model.on("answer", () => wait(model.answer[1] - (performance.now() - askedAt)))
  model.on("remove", () => clearTimeout(timer))
  wait(100)
}
