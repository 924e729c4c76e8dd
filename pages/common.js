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

const number = (value, digits = 0) =>
  value.toLocaleString('en-US', {minimumFractionDigits: digits, maximumFractionDigits: digits});
const counted = (count, one, many = one + 's') => `${number(count)} ${count === 1 ? one : many}`;
const sum = values => values.reduce((total, value) => total + value, 0);

function showTiles(place, tiles) {
  place.replaceChildren(...tiles.map(([title, value, note]) =>
    html('div', {class: 'tile'}, html('span', {class: 'faint'}, title), html('b', {}, value),
      html('span', {class: 'faint'}, note))));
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
  const cell = (row, [, content, kind = '']) => {
    const node = html('td', {class: kind}, content(row) ?? '');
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
  const fresh = rows.length ?
    html('table', {}, html('thead', {}, html('tr', {}, headings)), html('tbody', {}, rows.map(line))) :
    html('p', {class: 'faint'}, ifEmpty);
  // Left alone, it keeps the reader's selection and focus.
  if (!fresh.isEqualNode(place.firstChild))
    place.replaceChildren(fresh);
}

// Makes a row one of several to choose from. Its button is for the keyboard.
function offer(line, isChosen, choose) {
  const first = line.firstChild;
  first.replaceChildren(html('button', {'aria-pressed': isChosen}, first.textContent));
  line.className = isChosen ? 'choice chosen' : 'choice';
  line.onclick = () => {
    const place = line.closest('.scroll'), position = line.rowIndex;
    choose();
    place.querySelector('table')?.rows[position]?.querySelector('button').focus({preventScroll: true});
  };
}
