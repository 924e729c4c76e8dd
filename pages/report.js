// The report of sharp_cmd replay: its JSON, which the page carries, as tables and plots.
'use strict';

const report = JSON.parse(byId('data').textContent);
const PLOT = {left: 52, right: 16, top: 8, bottom: 22, leastWidth: 240};
const OUTCOMES = [
  ['streaming', 'streaming trees', 'streaming_nodes'],
  ['low-latency', 'low-latency trees', 'low_latency_nodes'],
  ['denied', 'refused', 'denied_nodes'],
];
let chosen = report.runs[0];

const percent = share => `${number(100 * share, 1)}%`;
const share = value => meter(value, percent(value));
const short = value => value.toLocaleString('en-US', {maximumSignificantDigits: 3});

function unitFor(seconds) {
  const units = [[86400, 'days'], [3600, 'h'], [60, 'min']];
  const [size, name] = units.find(([length]) => seconds >= 3 * length) ?? [1, 's'];
  return {size, name};
}

// Round numbers from 0, about `count` of them, the last of which is at least `most`.
function ticks(most, count) {
  const rough = (most || 1) / count, power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find(factor => factor * power >= rough) * power;
  return Array.from({length: Math.ceil((most || 1) / step) + 1}, (_, i) => i * step);
}

const totals = (timeline, series) =>
  timeline.trees.map((_, i) => sum(series.map(([, , key]) => timeline[key][i])));

function drawAxes({x, y, levels, span, unit, width, height}) {
  return [
    ...levels.flatMap(level => [
      svg('line', {class: 'grid', x1: PLOT.left, x2: width - PLOT.right, y1: y(level), y2: y(level)}),
      svg('text', {x: PLOT.left - 6, y: y(level) + 4, 'text-anchor': 'end'}, short(level))]),
    ...ticks(span / unit.size, width / 110).filter(time => x(time * unit.size) < width - 30).map(time =>
      svg('text', {x: x(time * unit.size), y: height - 4, 'text-anchor': 'middle'}, `${short(time)} ${unit.name}`)),
  ];
}

// Stacked: the tallest is drawn first, and the others over it.
function drawAreas({x, y}, timeline, series) {
  return series.map(([kind], layer) => {
    const steps = totals(timeline, series.slice(0, layer + 1))
      .map((value, i) => `V${y(value).toFixed(1)}H${x((i + 1) * timeline.step_s).toFixed(1)}`);
    return svg('path', {class: `area ${kind}`, d: `M${x(0)} ${y(0)}${steps.join('')}V${y(0)}Z`});
  }).reverse();
}

function drawSlots({x, y, unit}, timeline, series) {
  const step = timeline.step_s;
  return timeline.trees.map((_, i) =>
    svg('rect', {class: 'slot', x: x(i * step), y: PLOT.top, width: x(step) - x(0), height: y(0) - PLOT.top},
      svg('title', {}, [`At ${short(i * step / unit.size)} ${unit.name}`,
        ...series.map(([, text, key]) => `${text}: ${short(timeline[key][i])}`)].join('\n'))));
}

// All runs share the upright scale, so that they can be compared.
function showPlot(place, series, height) {
  const {timeline} = chosen, span = timeline.step_s * timeline.trees.length;
  const width = Math.max(place.clientWidth, PLOT.leastWidth);
  const levels = ticks(Math.max(...report.runs.map(run => Math.max(...totals(run.timeline, series)))), 4);
  const frame = {
    width, height, span, levels, unit: unitFor(span),
    x: seconds => PLOT.left + seconds / span * (width - PLOT.left - PLOT.right),
    y: value => PLOT.top + (1 - value / levels.at(-1)) * (height - PLOT.top - PLOT.bottom),
  };
  place.replaceChildren(svg('svg', {width, height, role: 'img', 'aria-label': 'A plot over time'},
    drawAxes(frame), drawAreas(frame, timeline, series), drawSlots(frame, timeline, series)));
}

function showTables() {
  showTable(byId('runs'), [
    ['Run', run => String(report.runs.indexOf(run) + 1)],
    ['Settings', run => run.settings || 'as given'],
    ['Request', run => run.sharp],
    ['Nodes', run => run.nodes],
    ['Jobs granted', run => share(run.granted.job_share)],
    ['Jobs streaming', run => share(run.streaming.job_share)],
    ['Node-hours granted', run => share(run.granted.node_hour_share)],
    ['Node-hours streaming', run => share(run.streaming.node_hour_share)],
  ], report.runs, '', (line, run) => offer(line, run === chosen, () => {
    chosen = run;
    show();
  }));
  showTable(byId('tenants'), [
    ['Tenant', tenant => tenant.tenant],
    ['Jobs', tenant => number(tenant.jobs), 'number'],
    ['Node-hours', tenant => number(tenant.node_hours), 'number'],
    ['Jobs granted', tenant => share(tenant.granted.job_share)],
    ['Jobs streaming', tenant => share(tenant.streaming.job_share)],
  ], [...chosen.tenants].sort((a, b) => b.node_hours - a.node_hours), 'No job ran.');
  showTable(byId('reasons'), [
    ['Reason', part => part.reason],
    ['Jobs', part => number(part.jobs), 'number'],
    ['Share of jobs', part => share(part.job_share)],
    ['Share of node-hours', part => share(part.node_hour_share)],
  ], chosen.denied, 'No job was refused.');
}

function show() {
  const step = chosen.timeline.step_s, unit = unitFor(step);
  showTables();
  showTiles(byId('tiles'), [
    ['Jobs', number(chosen.jobs), counted(Math.round(chosen.node_hours), 'node-hour')],
    ['Granted', percent(chosen.granted.job_share), counted(chosen.granted.jobs, 'job')],
    ['Streaming', percent(chosen.streaming.job_share), counted(chosen.streaming.jobs, 'job')],
    ['Refused', number(chosen.jobs - chosen.granted.jobs), 'ran without trees'],
    ['Delayed', number(chosen.delayed), 'waited for nodes'],
    ['Too large', number(chosen.too_large), 'did not run'],
  ]);
  byId('refused-note').textContent = `in each ${short(step / unit.size)} ${unit.name}`;
  showPlot(byId('nodes'), OUTCOMES, 240);
  showPlot(byId('trees'), [['use-3', 'trees', 'trees']], 160);
  showPlot(byId('refused'), [['denied', 'jobs refused', 'denied_jobs']], 160);
}

byId('about').textContent = `${report.trace} on ${report.topology} · ${counted(report.jobs, 'job')} · left out: ` +
  `${number(report.one_node)} on one node, ${number(report.never_started)} that never started`;
byId('nodes-legend').append(...legend(OUTCOMES));
window.onresize = show;
show();
