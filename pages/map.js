// The fabric as a grid of switches: a band for each level, and in it a block for each rail.
// Cables are drawn only for the chosen job: a large fabric has thousands.
'use strict';

const MAP = {margin: 64, padding: 6, blockGap: 8, bandGap: 22, footer: 20, leastWidth: 760};
const MAP_LEGEND = [
  ['use-0', 'idle'], ['use-1', 'to 25%'], ['use-2', 'to 50%'], ['use-3', 'over 50%'],
  ['use-4', 'full'], ['set_aside', 'out of use'], ['none', 'cannot aggregate'], ['drained', 'drained'],
  ['partly-drained', 'drained cable or adapter'], ['tree', 'chosen job'],
];

const drainsAt = (node, drains) => drains.filter(drain => drain.kind === 'fabric' || drain.switches.includes(node.guid));
const drainsSwitch = drain => drain.kind === 'switch' || drain.kind === 'fabric';

function shadeOf(node, drains) {
  if (drains.some(drainsSwitch))
    return 'drained';
  if (node.aggregation_node !== 'working')
    return node.aggregation_node;
  return `use-${[0, 25, 50, 99, 100].findIndex(most => node.use <= most)}`;
}

function describeSwitch(node, drains) {
  const use = {
    working: `${node.use}% in use: ${counted(node.trees, 'tree')}, ${node.streaming_trees} streaming`,
    set_aside: 'Out of use: its aggregation node has stopped answering',
    none: 'It has no aggregation node',
  }[node.aggregation_node];
  return `${node.name} (${node.guid})\n${use}\n${counted(node.adapters, 'adapter')}; ` +
    `${counted(node.cables, 'cable')} to switches, ${node.streaming_cables} streaming` +
    drains.map(drain => `\nDrained: ${drain.kind} ${drain.place} (${drain.reason})`).join('');
}

// Top level first. A band whose switches mostly serve several rails is one block.
function bandsOf(fabric) {
  const order = new Intl.Collator('en', {numeric: true}).compare;
  const nodes = [...fabric.switches].sort((a, b) => order(a.name, b.name));
  return [...new Set(nodes.map(node => node.level))].sort((a, b) => b - a).map(level => {
    const all = nodes.filter(node => node.level === level);
    const others = all.filter(node => node.rail === undefined);
    if (2 * others.length > all.length)
      return {level, count: all.length, blocks: [all]};
    const blocks = fabric.rails.map((_, rail) => all.filter(node => node.rail === rail));
    return {level, count: all.length, byRail: true, blocks: [...blocks, others]};
  });
}

// Gives each block its x and width. The block for other switches is half as wide as a rail's.
function columnsOf(bands, rails, width) {
  const hasOthers = bands.some(band => band.byRail && band.blocks[rails].length);
  const step = (width - MAP.margin + MAP.blockGap) / (rails + (hasOthers ? 0.5 : 0));
  return Array.from({length: rails + (hasOthers ? 1 : 0)}, (_, i) =>
    ({x: MAP.margin + i * step, width: (i < rails ? step : step / 2) - MAP.blockGap}));
}

// Sets each switch's centre in `spots`, in even rows, and returns how many rows that took.
function placeBlock(nodes, column, top, pitch, spots) {
  const room = column.width - 2 * MAP.padding;
  const rows = Math.ceil(nodes.length / Math.max(1, Math.floor(room / pitch)));
  const across = Math.ceil(nodes.length / rows);
  nodes.forEach((node, i) => spots.set(node.guid, {
    node,
    x: column.x + MAP.padding + (i % across + 0.5) * room / across,
    y: top + MAP.padding + (Math.floor(i / across) + 0.5) * pitch,
  }));
  return rows;
}

function pitchFor(switches) {
  if (switches > 2000)
    return 9;
  return switches > 150 ? 17 : 28;
}

function layOut(fabric, width) {
  const bands = bandsOf(fabric), spots = new Map(), frames = [];
  const count = fabric.switches.length, pitch = pitchFor(count);
  const columns = bands.some(band => band.byRail) ? columnsOf(bands, fabric.rails.length, width) : [];
  const gap = count > 150 ? MAP.bandGap : 2 * MAP.bandGap;
  let top = 0;
  for (const band of bands) {
    const own = band.byRail ? columns : [{x: MAP.margin, width: width - MAP.margin}];
    const rows = Math.max(...own.map((column, i) => placeBlock(band.blocks[i], column, top, pitch, spots)));
    const height = rows * pitch + 2 * MAP.padding;
    frames.push({band, columns: own, top, height});
    top += height + gap;
  }
  return {spots, frames, columns, size: Math.round(pitch * 0.76), bottom: Math.max(0, top - gap)};
}

function drawFrames(fabric, layout) {
  const parts = layout.frames.flatMap(({band, columns, top, height}) => [
    svg('text', {x: 0, y: top + height / 2 - 2}, band.level ? `Level ${band.level}` : 'Leaves'),
    svg('text', {x: 0, y: top + height / 2 + 12}, `(${number(band.count)})`),
    ...columns.map(({x, width}) => svg('rect', {class: 'band', x, y: top, width, height, rx: 5})),
  ]);
  return parts.concat(layout.columns.map(({x, width}, i) =>
    svg('text', {class: 'rail', x: x + width / 2, y: layout.bottom + 15, 'text-anchor': 'middle'},
      i < fabric.rails.length ? fabric.rails[i].slice(0, Math.floor(width / 7)) : 'other')));
}

const square = ({x, y}, size, kind) =>
  ({class: kind, x: x - size / 2, y: y - size / 2, width: size, height: size, rx: 2});

// A cable within a row arches over it, but not out of the picture.
function drawCable(from, to) {
  const bend = from.y === to.y ? Math.max(0, from.y - 30) : (from.y + to.y) / 2;
  return svg('path', {class: 'cable', d: `M${from.x} ${from.y}C${from.x} ${bend} ${to.x} ${bend} ${to.x} ${to.y}`});
}

function drawTrees(job, {spots, size}) {
  const trees = job?.trees ?? [];
  const links = trees.flatMap(tree => tree.links)
    .filter(link => spots.has(link.child) && spots.has(link.parent));
  const roots = [...new Set(trees.map(tree => tree.root))].filter(guid => spots.has(guid));
  const stops = new Set([...roots, ...links.map(link => link.child)]);
  const group = svg('g', {class: 'trees'},
    links.map(link => drawCable(spots.get(link.child), spots.get(link.parent))),
    [...stops].map(guid => svg('rect', square(spots.get(guid), size + 2, 'stop'))),
    roots.map(guid => svg('circle', {class: 'root', cx: spots.get(guid).x, cy: spots.get(guid).y, r: size / 3})));
  group.classList.toggle('crowded', links.length > 100);
  group.classList.toggle('observed', Boolean(job?.observed));
  return group;
}

// A switch that works, but has a drained cable or adapter, gets a mark at its corner.
function drawSwitch(spot, size, allDrains) {
  const {node, x, y} = spot, drains = drainsAt(node, allDrains);
  const box = svg('rect', {...square(spot, size, `switch ${shadeOf(node, drains)}`), 'data-guid': node.guid},
    svg('title', {}, describeSwitch(node, drains)));
  if (!drains.length || drains.some(drainsSwitch))
    return [box];
  return [box, svg('circle', {class: 'drain', cx: x + size / 3, cy: y - size / 3, r: size / 3})];
}

function showMap(place, fabric, drains, job) {
  const width = Math.max(place.clientWidth, MAP.leastWidth, 70 * fabric.rails.length);
  const layout = layOut(fabric, width);
  const height = layout.bottom + (layout.columns.length ? MAP.footer : 0);
  const switches = [...layout.spots.values()].flatMap(spot => drawSwitch(spot, layout.size, drains));
  update(place, svg('svg', {width, height, role: 'img', 'aria-label': 'The switches, by level and rail'},
    drawFrames(fabric, layout), switches, drawTrees(job, layout)));
}
