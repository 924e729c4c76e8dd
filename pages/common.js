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

// A column is [heading, row => text or node, optional class].
function showTable(place, columns, rows, ifEmpty, decorate = () => {}) {
  const cell = (row, [heading, content, kind = '']) => {
    const node = html('td', {class: kind, 'data-heading': heading}, content(row) ?? '');
    if (kind !== 'prose' && node.textContent.length > 20)
      node.title = node.textContent;
    return node;
  };
  const line = row => {
    const node = html('tr', {}, columns.map(column => cell(row, column)));
    decorate(node, row);
    return node;
  };
  const headings = columns.map(([heading, , kind = '']) => html('th', {class: kind}, heading));
  const focused = place.querySelector('button:focus');
  update(place, rows.length ?
    html('table', {}, html('thead', {}, html('tr', {}, headings)), html('tbody', {}, rows.map(line))) :
    html('p', {class: 'faint'}, ifEmpty));
  // The focus follows its row. If that is gone it goes to the list, lest Enter choose another.
  if (focused && !focused.isConnected)
    ([...place.querySelectorAll('button')].find(button => button.value === focused.value) ?? place)
      .focus({preventScroll: true});
}

// Makes a row one of several to choose from. Its button is for the keyboard.
function offer(line, name, isChosen, choose) {
  const button = html('button', {value: name, 'aria-pressed': isChosen}, line.firstChild.textContent);
  line.firstChild.replaceChildren(button);
  line.className = isChosen ? 'choice chosen' : 'choice';
  line.onclick = () => {
    button.focus({preventScroll: true});
    choose();
  };
}
