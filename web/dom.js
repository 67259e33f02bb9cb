// Small pieces of the page. Users' text only ever becomes a text node.

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | number>} Attributes */

/** @template {Element} E @param {E} element @param {Attributes} attributes @param {Child[]} children */
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value))
  for (const child of children) if (child) element.append(child)
  return element
}

/** @template {keyof HTMLElementTagNameMap} Tag @param {Tag} tag @param {Attributes} attributes @param {Child[]} children */
export function make(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children)
}

/** @template {keyof SVGElementTagNameMap} Tag @param {Tag} tag @param {Attributes} attributes @param {Child[]} children */
export function shape(tag, attributes = {}, ...children) {
  return filled(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children)
}

export const note = (/** @type {Child[]} */ ...parts) => make('p', { class: 'soft' }, ...parts)
export const plural = (/** @type {number} */ count, /** @type {string} */ noun) =>
  `${count} ${noun}${count === 1 ? '' : 's'}`
export const legendKey = (/** @type {string} */ label, /** @type {string} */ colour) =>
  make('span', { class: 'key', style: `--colour: var(${colour})` }, label)

/** @param {string} id @param {string} title @param {Child[]} children */
export const section = (id, title, ...children) => make('section', { id }, make('h2', {}, title), ...children)

/** @param {Child | Child[]} label @param {() => void} act @param {Attributes} attributes */
export function button(label, act, attributes = {}) {
  const element = make('button', { type: 'button', ...attributes }, ...[label].flat())
  element.addEventListener('click', act)
  return element
}

/** Its content is made when it is first opened. @param {string} title @param {() => Child[]} content */
export function folded(title, content) {
  const element = make('details', {}, make('summary', {}, title))
  element.addEventListener('toggle', () => filled(element, {}, content()), { once: true })
  return element
}

/** Names and values, leaving out those with no value. @param {[name: string, value: Child, style?: string][]} pairs */
export function definitions(pairs) {
  const entries = pairs.filter(([, value]) => value !== null && value !== undefined && value !== false)
  const entry = (/** @type {(typeof pairs)[0]} */ [name, value, style = '']) =>
    make('div', { class: style }, make('dt', {}, name), make('dd', {}, value))
  return make('dl', {}, ...entries.map(entry))
}

/**
 * The first few items, and a button for more. A page with every row drawn would be slow to open.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => HTMLElement} draw
 */
export function paged(items, draw, first = 3, step = 20) {
  const list = make('div', { class: 'list' })
  const more = button('', () => {
    const [next] = add(step)
    if (!next.matches('button')) next.tabIndex = -1
    next.focus()
  })
  function add(/** @type {number} */ count) {
    const drawn = items.slice(list.children.length, list.children.length + count).map(item => draw(item))
    list.append(...drawn)
    const left = items.length - list.children.length
    more.textContent = left > step ? `Show ${step} more, of ${left}` : `Show ${left} more`
    more.hidden = left === 0
    return drawn
  }
  add(first)
  return make('div', { class: 'paged' }, list, more)
}

/** Buttons of which one is pressed. @template T @param {[string, T][]} options @param {(value: T) => void} choose */
export function choices(options, choose) {
  const buttons = options.map(([label], nth) => button(label, () => press(nth)))
  function press(/** @type {number} */ chosen) {
    buttons.forEach((element, nth) => element.setAttribute('aria-pressed', String(nth === chosen)))
    choose(options[chosen][1])
  }
  press(0)
  return options.length > 1 && make('div', { class: 'choices', role: 'group' }, ...buttons)
}

/** Makes many controls one stop for Tab, with the arrow keys between them. @param {(HTMLElement | SVGElement)[]} controls */
export function withArrowKeys(controls, start = 0) {
  controls.forEach((control, nth) => {
    control.tabIndex = nth === start ? 0 : -1
    control.addEventListener('focus', () => controls.forEach(other => (other.tabIndex = other === control ? 0 : -1)))
    control.addEventListener('keydown', event => {
      const [back, on, End] = [nth - 1, nth + 1, controls.length - 1]
      /** @type {Record<string, number>} */
      const targets = { ArrowLeft: back, ArrowUp: back, ArrowRight: on, ArrowDown: on, Home: 0, End }
      const target = targets[/** @type {KeyboardEvent} */ (event).key]
      if (target === undefined) return
      event.preventDefault()
      controls[target]?.focus()
    })
  })
}

/** A canvas with one pixel for each cell, painted again when the theme changes. */
export function cellCanvas(
  /** @type {number} */ width,
  /** @type {number} */ height,
  /** @type {(pen: CanvasRenderingContext2D, colour: (name: string) => string) => void} */ paint,
) {
  const element = make('canvas', { width, height })
  function draw() {
    const [pen, style] = [element.getContext('2d'), getComputedStyle(document.body)]
    pen?.clearRect(0, 0, width, height)
    if (pen) paint(pen, name => style.getPropertyValue(name))
  }
  matchMedia('(prefers-color-scheme: dark)').addEventListener('change', draw)
  draw()
  return element
}
