// What both pages are made with. Data reaches a page only as text nodes, never as markup.
'use strict';

const byId = id => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes))
    node.setAttribute(name, value);
  for (const child of children.flat())
    node.append(child);
  return node;
}

const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

// Rounds as printf does, so that a figure is the one that sharp_cmd prints.
const FORMATS = [0, 1, 2].map(digits => new Intl.NumberFormat('en-US',
  {minimumFractionDigits: digits, maximumFractionDigits: digits, roundingMode: 'halfEven'}));
const number = (value, digits = 0) => FORMATS[digits].format(value.toFixed(60));
const counted = (count, one, many = one + 's') => `${number(count)} ${count === 1 ? one : many}`;
const sum = values => values.reduce((total, value) => total + value, 0);
const faint = text => html('span', {class: 'faint'}, text);

// In the units that sharp_cmd replay prints.
function formatWait(seconds) {
  if (seconds < 120)
    return `${number(seconds)} s`;
  if (seconds < 2 * 3600)
    return `${number(seconds / 60, 1)} min`;
  if (seconds < 2 * 86400)
    return `${number(seconds / 3600, 1)} h`;
  return `${number(seconds / 86400, 1)} days`;
}

const REASON_MEANINGS = new Map([
  ['bad_request', 'The request is not valid'],
  ['no_plugin', 'A node lacks the plugin'],
  ['unknown_host', 'A node is not in the fabric'],
  ['not_needed', 'NVLink joins its nodes'],
  ['too_few_hcas', 'Too few adapters for a tree'],
  ['not_entitled', 'Not allowed to use SHARP'],
  ['tenant_limit', 'At a limit on jobs or trees'],
  ['hca_limit', 'Another job has an adapter'],
  ['no_aggregation_node', 'A switch cannot aggregate'],
  ['switch_full', 'A switch is full'],
  ['no_links', 'No free cable joins the switches'],
  ['driver_error', 'The fabric\'s manager failed'],
  ['no_answer', 'sharp_am did not answer'],
]);
const meaningOf = reason => REASON_MEANINGS.get(reason) ?? reason;

// What has not changed is left alone: it keeps the reader's selection, and is not read out again.
function update(place, ...children) {
  const fresh = html('div', {}, ...children).childNodes, old = place.childNodes;
  if (fresh.length !== old.length || [...fresh].some((node, i) => !node.isEqualNode(old[i])))
    place.replaceChildren(...fresh);
}

function showTiles(place, tiles) {
  update(place, tiles.map(([title, value, note]) =>
    html('div', {class: 'tile'}, faint(title), html('b', {}, value), faint(note))));
}

function meter(share, text, kind = '') {
  const bar = html('i');
  bar.style.width = `${Math.min(100, 100 * share)}%`;
  return html('span', {}, html('span', {class: `meter ${kind}`}, bar), text);
}

const legend = entries =>
  entries.map(([kind, text]) => html('span', {}, html('i', {class: kind}), text));

// Two lines of a long text, so that it pushes no column out. Its tooltip has the rest.
function clipIfLong(text) {
  if (typeof text !== 'string' || text.length <= 20)
    return text;
  return html('span', {class: 'clipped', title: text}, text);
}

// A list of choices is one stop for Tab: the row that has the focus, or the chosen one, or the first.
function setTabStop(lines, focused) {
  const buttons = lines.flatMap(line => [...line.querySelectorAll('button[aria-pressed]')]);
  const stop = buttons.find(button => button.value === focused?.value) ??
    buttons.find(button => button.getAttribute('aria-pressed') === 'true') ?? buttons[0];
  for (const button of buttons)
    button.tabIndex = button === stop ? 0 : -1;
}

// The arrow keys move within that list.
function moveFocus(event) {
  const place = event.currentTarget, buttons = [...place.querySelectorAll('button[aria-pressed]')];
  const at = buttons.indexOf(event.target), last = buttons.length - 1;
  const to = {ArrowUp: at - 1, ArrowDown: at + 1, PageUp: at - 10, PageDown: at + 10, Home: 0, End: last}[event.key];
  if (to === undefined || !buttons.length)
    return;
  event.preventDefault();
  const next = buttons[Math.max(0, Math.min(last, to))];
  setTabStop([place], next);
  next.focus();
}

// A column is [heading, row => text or node, optional class].
function showTable(place, columns, rows, ifEmpty, decorate = () => {}) {
  const cell = (row, [heading, content, kind = '']) => {
    const value = content(row) ?? '';
    const node = html('td', {class: kind, 'data-heading': heading}, kind ? value : clipIfLong(value));
    if (kind === 'rest')
      node.title = node.textContent;
    return node;
  };
  const lines = rows.map(row => {
    const node = html('tr', {}, columns.map(column => cell(row, column)));
    decorate(node, row);
    return node;
  });
  const headings = columns.map(([heading, , kind = '']) => html('th', {class: kind}, heading));
  const focused = place.querySelector('button:focus');
  setTabStop(lines, focused);
  place.onkeydown = moveFocus;
  if (rows.length)
    update(place, html('table', {}, html('thead', {}, html('tr', {}, headings)), html('tbody', {}, lines)));
  else
    update(place, html('p', {class: 'faint'}, ifEmpty));
  // The focus follows its row. If that is gone it goes to the list, lest Enter choose another.
  if (focused && !focused.isConnected)
    ([...place.querySelectorAll('button')].find(button => button.value === focused.value) ?? place)
      .focus({preventScroll: true});
}

// Makes a row one of several to choose from. Its button is for the keyboard.
function offer(line, name, isChosen, choose) {
  const button = html('button', {value: name, 'aria-pressed': isChosen}, [...line.firstChild.childNodes]);
  line.firstChild.replaceChildren(button);
  line.className = isChosen ? 'choice chosen' : 'choice';
  line.onclick = () => {
    button.focus({preventScroll: true});
    choose();
  };
}
