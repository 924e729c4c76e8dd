// The report of sharp_cmd replay: its JSON, which the page carries, as tables and plots.
'use strict';

const report = JSON.parse(byId('data').textContent);
const PLOT = {left: 52, right: 16, top: 8, bottom: 22, leastWidth: 240};
const OUTCOMES = [
  ['streaming', 'streaming trees', 'streaming_nodes'],
  ['low-latency', 'low-latency trees', 'low_latency_nodes'],
  ['denied', 'refused', 'denied_nodes'],
];
// The best first, which is also the order in which runs are ranked.
const PARTS = [
  ['streaming_on_all_rails', 'All rails', 'streaming trees on every rail'],
  ['streaming', 'Streaming', 'streaming trees'],
  ['granted', 'Granted', 'trees'],
];
let chosen = report.runs[0];

// The same arithmetic as in summary_print.c, on the same counts.
const tenths = (part, whole, key) => whole[key] > 0 ? Math.floor(1000 * part[key] / whole[key] + 0.5) : 0;
const percent = (part, whole, key) => `${number(tenths(part, whole, key) / 10, 1)}%`;
const share = (part, whole, key) => meter(tenths(part, whole, key) / 1000, percent(part, whole, key));
const numberOf = run => report.runs.indexOf(run) + 1;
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
  const title = place.parentNode.querySelector('h2').textContent;
  const {timeline} = chosen, span = timeline.step_s * timeline.trees.length;
  const width = Math.max(place.clientWidth, PLOT.leastWidth);
  const levels = ticks(Math.max(...report.runs.map(run => Math.max(...totals(run.timeline, series)))), 4);
  const frame = {
    width, height, span, levels, unit: unitFor(span),
    x: seconds => PLOT.left + seconds / span * (width - PLOT.left - PLOT.right),
    y: value => PLOT.top + (1 - value / levels.at(-1)) * (height - PLOT.top - PLOT.bottom),
  };
  place.replaceChildren(svg('svg', {width, height, role: 'img', 'aria-label': `${title}, over time`},
    drawAxes(frame), drawAreas(frame, timeline, series), drawSlots(frame, timeline, series)));
}

const RUN = ['Run', run => String(numberOf(run))];
const SET_UP = [
  ['Settings', run => [run.given, run.settings].filter(Boolean).join(' ') || 'as given', 'wrap'],
  ['Request', run => run.sharp],
  ['Nodes', run => run.nodes],
];
const EXTENT = [
  ['Hosts', run => number(run.hosts), 'number'],
  ['Load', run => `${number(100 * run.load, 1)}%`, 'number'],
  ['Too large', run => number(run.too_large), 'number'],
  ['Node-hours left out', run => `${number(run.node_hours_left_out)} (${number(100 * run.share_left_out, 1)}%)`, 'number'],
];
const WAITS = [
  ['Delayed', run => number(run.delayed), 'number'],
  ['Waited for nodes', run => number(run.waited_for_nodes), 'number'],
  ['Waited for trees', run => number(run.waited_for_trees), 'number'],
  ['Mean wait', run => formatWait(run.mean_wait_s), 'number'],
  ['Of it for trees', run => formatWait(run.mean_tree_wait_s), 'number'],
];
const TALLY = [['jobs', 'Jobs'], ['node_hours', 'Node-hours']].flatMap(([key, heading]) => [
  [heading, tally => number(tally[key]), 'number'],
  ...PARTS.map(([part, title]) => [title, tally => share(tally[part], tally, key)]),
]);

// The first share in which two runs differ.
function compareShares(a, b) {
  for (const [key, unit] of [['node_hours', 'node-hours'], ['jobs', 'jobs']]) {
    for (const [part, , text] of PARTS) {
      const lead = tenths(a[part], a, key) - tenths(b[part], b, key);
      if (lead)
        return {lead, text, unit, of: run => percent(run[part], run, key)};
    }
  }
  return {lead: 0};
}

// Waits that print alike count as equal.
function waitSaved(a, b) {
  if (formatWait(a.mean_wait_s) === formatWait(b.mean_wait_s))
    return 0;
  return b.mean_wait_s - a.mean_wait_s;
}

// Above 0 if `a` is better: by its shares, and where those are equal by a shorter wait.
const compare = (a, b) => compareShares(a, b).lead || waitSaved(a, b);

function describeLead(best, other) {
  const {lead, text, unit, of} = compareShares(best, other), saved = waitSaved(best, other);
  const [first, second] = [best, other].map(numberOf);
  const waits = `${formatWait(best.mean_wait_s)} on average in run ${first}, and ${formatWait(other.mean_wait_s)} in run ${second}.`;
  if (!lead && !saved)
    return '';
  if (!lead)
    return `Runs ${first} and ${second} give trees to the same shares, but jobs wait ${waits}`;
  const shares = `Run ${first} gives ${text} to ${of(best)} of ${unit}, and run ${second} to ${of(other)}.`;
  if (saved < 0)
    return `${shares} That has a price: jobs wait ${waits}`;
  return shares;
}

// Rows of a heading and a text for each run: how they were set up, and what kept jobs from trees.
function differences(runs) {
  const causes = [['denied', 'Refused'], ['fell_back', 'Fell back']].flatMap(([list, title]) =>
    [...new Set(runs.flatMap(run => run[list].map(part => part.reason)))].map(reason => [`${title}: ${meaningOf(reason).replace(/^./, letter => letter.toLowerCase())}`, run => {
      const part = run[list].find(each => each.reason === reason);
      return part ? `${counted(part.jobs, 'job')}, ${percent(part, run, 'node_hours')} of node-hours` : 'none';
    }]));
  const someRails = ['Streamed on only some rails', run => counted(run.streaming.jobs - run.streaming_on_all_rails.jobs, 'job')];
  return [...SET_UP, ...causes, someRails, ...WAITS, ...EXTENT].map(([heading, text]) => [heading, ...runs.map(text)])
    .filter(([, first, second]) => first !== second);
}

// The chosen run is set against the best, and the best against the worst. No run of a tie is preferred.
function showComparison() {
  const ranked = [...report.runs].sort((a, b) => compare(b, a));
  const tied = ranked.filter(run => !compare(run, ranked[0]));
  const best = tied.includes(chosen) ? chosen : ranked[0];
  const other = chosen === best ? ranked.findLast(run => run !== best) : chosen;
  const sentences = [];
  byId('better').parentNode.hidden = !other;
  if (!other)
    return;
  if (tied.length > 1)
    sentences.push(`Runs ${new Intl.ListFormat('en-GB').format(tied.map(run => String(numberOf(run))))} are equally good.`);
  sentences.push(describeLead(best, other));
  update(byId('better'), sentences.join(' ').trim());
  showTable(byId('differences'), [
    ['They differ in', row => row[0], 'wrap'],
    ...[best, other].map((run, i) => [`Run ${numberOf(run)}`, row => row[i + 1], 'wrap']),
  ], differences([best, other]), 'Nothing else differs.');
}

function showCauses(place, parts, ifEmpty) {
  showTable(place, [
    ['Reason', part => part.reason, 'whole'],
    ['Jobs', part => number(part.jobs), 'number'],
    ['Share', part => share(part, chosen, 'jobs')],
    ['Node-hours', part => number(part.node_hours), 'number'],
    ['Share', part => share(part, chosen, 'node_hours')],
    ['Meaning', part => meaningOf(part.reason), 'prose'],
  ], parts, ifEmpty);
}

function showTables() {
  showTable(byId('runs'), [RUN, ...SET_UP, ...TALLY], report.runs, '', (line, run) =>
    offer(line, numberOf(run), run === chosen, () => {
      chosen = run;
      show();
    }));
  showComparison();
  showTable(byId('extent'), [RUN, ...EXTENT], report.runs, '');
  showTable(byId('waits'), [RUN, ...WAITS], report.runs, '');
  showCauses(byId('reasons'), chosen.denied, 'No job was refused.');
  showCauses(byId('fallbacks'), chosen.fell_back, 'No job fell back.');
  showTable(byId('tenants'), [['Tenant', tenant => tenant.tenant, 'wrap'], ...TALLY],
    [...chosen.tenants].sort((a, b) => b.node_hours - a.node_hours), 'No job ran.');
}

function show() {
  const step = chosen.timeline.step_s, unit = unitFor(step);
  showTables();
  showTiles(byId('tiles'), [
    [`Jobs of run ${numberOf(chosen)}`, number(chosen.jobs), `${number(chosen.node_hours)} node-hours`],
    ['Granted', percent(chosen.granted, chosen, 'jobs'), counted(chosen.granted.jobs, 'job')],
    ['Streaming', percent(chosen.streaming, chosen, 'jobs'), counted(chosen.streaming.jobs, 'job')],
    ['Refused', number(chosen.jobs - chosen.granted.jobs), 'ran without trees'],
    ['Delayed', number(chosen.delayed),
      `${number(chosen.waited_for_nodes)} waited for nodes, ${number(chosen.waited_for_trees)}\u00a0for\u00a0trees`],
    ['Too large', number(chosen.too_large), 'did not run'],
  ]);
  for (const note of document.querySelectorAll('.of-run'))
    note.textContent = `run ${numberOf(chosen)}`;
  byId('refused-note').textContent = `in each ${short(step / unit.size)} ${unit.name}`;
  showPlot(byId('nodes'), OUTCOMES, 240);
  showPlot(byId('trees'), [['use-3', 'trees', 'trees']], 160);
  showPlot(byId('refused'), [['denied', 'jobs refused', 'denied_jobs']], 160);
}

byId('about').textContent = `${report.trace} on ${report.topology} · seed ${report.seed}` +
  (report.scale_percent === 100 ? '' : ` · jobs scaled to ${number(report.scale_percent)}%`);
byId('basis').textContent = `Shares are of the jobs that ask (${report.asking_percent}%), and then of their ` +
  'node-hours. All rails means streaming trees on every rail.';
byId('left-out').textContent = `Jobs on two nodes or more: ${number(report.jobs)}. Left out: ` +
  `${number(report.one_node)} on one node, ${number(report.never_started)} that never started.`;
byId('nodes-legend').append(...legend(OUTCOMES));
window.onresize = show;
show();
