// Plain inputs that send only what the user does. A value that Python sets is never sent back as a change.
function element(parent, name, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(name), properties))
}

// Python's values are ignored while the user holds the input, and until their last change has been heard.
function guarded(input, send) {
  let isHeld = false
  let [sent, heard, waiting] = [0, 0, null]
  // A drag makes changes faster than Python may answer, so only the latest waits its turn.
  const flush = () => {
    if (waiting && heard >= sent) [sent, waiting] = [send(...waiting), null]
  }
  input.addEventListener("pointerdown", () => (isHeld = true))
  for (const event of ["pointerup", "pointercancel", "blur"]) input.addEventListener(event, () => (isHeld = false))
  return {
    send(...message) {
      waiting = message
      flush()
    },
    isFree(lastHeard) {
      heard = lastHeard
      flush()
      return !isHeld && heard >= sent
    },
  }
}

function transport(model, el, send) {
  const bar = element(el, "div", { className: "bar" })
  const button = (textContent, title, onclick) => element(bar, "button", { textContent, title, onclick })
  const play = button("Play", "Play from the tick in view", () => send(model.state.playing ? "pause" : "play"))
  play.className = "main"
  button("Step", "Go on by one tick", () => send("step"))
  button("Reset", "Go back to tick 0 and forget the run, keeping the parameters that you set", () => send("reset"))
  const speed = element(bar, "select", { ariaLabel: "speed" })
  speed.onchange = () => send("speed", speed.value)
  button("Branch here", "Go on from the tick in view in a copy, and plot both worlds", () => send("branch"))
  const drop = button("Drop branch", "Go back to the original world", () => send("drop"))
  const widen = button("", "Show all entities again", () => send("widen"))
  widen.className = "chip"
  const status = element(bar, "span", { className: "status" })

  const row = element(el, "div", { className: "bar" })
  const scrubber = element(row, "input", { type: "range", min: 0, ariaLabel: "tick", className: "scrubber" })
  const moment = element(row, "output", { className: "moment" })
  const present = element(row, "button", { textContent: "Now", title: "Go to the latest tick" })
  present.onclick = () => send("now")
  const guard = guarded(scrubber, send)
  scrubber.oninput = () => guard.send("seek", scrubber.valueAsNumber)
  const message = element(el, "div", { className: "message", role: "alert" })

  return (state) => {
    play.textContent = state.playing ? "Pause" : "Play"
    if (speed.options.length != state.speeds.length) {
      speed.replaceChildren(...state.speeds.map(([value, label]) => new Option(label, value)))
    }
    if (speed.dataset.value != state.speed) speed.value = speed.dataset.value = state.speed
    drop.hidden = !state.branched
    widen.hidden = !state.within
    widen.textContent = `${state.within}  ✕`
    status.textContent = state.status
    if (guard.isFree(state.heard)) Object.assign(scrubber, { max: state.last, value: state.tick })
    moment.textContent = state.moment
    present.disabled = state.tick == state.last
    message.hidden = !state.message
    message.textContent = state.message
  }
}

function parameter(parent, item, send) {
  const box = element(parent, "div", { className: "parameter" })
  const title = element(box, "span", { textContent: item.label, title: item.hint, className: "name" })
  const note = element(box, "span", { className: "note" })
  const ariaLabel = title.textContent
  const limits = { min: item.low ?? "", max: item.high ?? "", step: item.step }
  const inputs = item.isBool
    ? [element(box, "input", { type: "checkbox", ariaLabel })]
    : [element(box, "input", { type: "number", ariaLabel, ...limits, step: item.isWhole ? 1 : "any" })]
  if (item.low != null && item.high != null) inputs.push(element(box, "input", { type: "range", ariaLabel, ...limits }))
  const guard = guarded(inputs.at(-1), send)
  for (const input of inputs) {
    input.oninput = () => input.type == "range" && (inputs[0].value = input.value)
    input.onchange = () => guard.send("set", item.key, item.isBool ? input.checked : input.value)
  }
  let shown
  return ([value, remark], heard) => {
    note.textContent = remark
    // Unless Python has news, what the user is typing is left alone.
    if (!guard.isFree(heard) || shown == `${value} ${heard}`) return
    shown = `${value} ${heard}`
    for (const input of inputs) input[item.isBool ? "checked" : "value"] = value
  }
}

function parameters(model, el, send) {
  const list = element(el, "div", { className: "parameters" })
  const updates = model.state.items.map((item) => parameter(list, item, send))
  return (state) => updates.forEach((update, place) => update(state.values[place], state.heard))
}

export function render({ model, el }) {
  let serial = 0
  const send = (...message) => {
    serial = Math.max(serial, model.state.heard) + 1
    model.send_msg([serial, ...message])
    return serial
  }
  const update = (model.state.items ? parameters : transport)(model, el, send)
  model.on("state", () => update(model.state))
  update(model.state)
}
