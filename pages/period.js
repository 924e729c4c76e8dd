// The page of sharp_cmd report: its JSON, which the page carries, as tiles, plots and tables.
'use strict';

function showPeriod(report) {
  const HOUR_MS = 3600000, FIRST_ROWS = 100;
  const MARGIN = {left: 52, right: 8, top: 8, bottom: 22}, LEAST_WIDTH = 240, HEIGHT = 170;
  const {totals, series, step} = report;
  const hours = ms => number(ms / HOUR_MS, 2);
  const roundHours = ms => number(ms / HOUR_MS, ms < 100 * HOUR_MS ? 2 : 0);
  const brief = value => value.toLocaleString('en-US', {maximumSignificantDigits: 3});

  // As in sentences.c: rounding never turns a few into none, or most into all.
  function shareOf(part, whole) {
    const percent = Math.floor((200 * part + whole) / (2 * whole));
    if (percent === 0 && part > 0)
      return 'under 1%';
    if (percent === 100 && part < whole)
      return 'over 99%';
    return `${percent}%`;
  }

  function evidenceTile() {
    const known = totals.used + totals.unused, title = 'Really used it';
    if (!totals.grants)
      return [title, '–', 'no job was given SHARP'];
    if (!known)
      return [title, 'not known', `no evidence for ${counted(totals.grants, 'job')}`];
    return [title, shareOf(totals.used, known),
      `of ${counted(known, 'job')} with evidence; ${number(totals.no_evidence)} without`];
  }

  function trialTile() {
    const trial = report.last_trial, title = 'Last speed test';
    if (!trial)
      return [title, 'none', 'none is on record'];
    if (trial.verdict === 'pays' && trial.best_speedup_percent)
      return [title, `${number(trial.best_speedup_percent / 100, 2)}×`, 'as fast at best, in communication alone'];
    if (trial.verdict === 'does_not_pay')
      return [title, 'no gain', 'for large messages'];
    return [title, 'no result', 'see below'];
  }

  function requestTiles(sums, givenTitle, refusedTitle) {
    const asked = sums.grants + sums.refusals;
    return [
      [givenTitle, number(sums.grants), `${roundHours(sums.tree_ms)} tree-hours`],
      [refusedTitle, number(sums.refusals), asked ? `${shareOf(sums.refusals, asked)} of the requests` : 'none asked']];
  }

  // A site that only observes has nothing but what would have been.
  function firstTiles() {
    const hasAny = sums => sums.grants || sums.refusals || sums.tree_ms;
    if (!hasAny(totals) && hasAny(report.observed_totals))
      return requestTiles(report.observed_totals, 'Would be given SHARP', 'Would be refused');
    return requestTiles(totals, 'Jobs given SHARP', 'Jobs refused');
  }

  function showHeadlines() {
    byId('about').textContent = report.title.replace(/^SHARP /, '');
    byId('notes').append(...report.notes.map(note => html('p', {}, note)));
    byId('summary').append(...report.summary.map(line => html('li', {}, line)));
    showTiles(byId('tiles'), [
      ...firstTiles(),
      ['Idle node-hours', roundHours(totals.wait_node_ms), 'while jobs waited for trees'],
      evidenceTile(),
      trialTile(),
    ]);
  }

  // The last point may be shorter than the others.
  const lengthOf = point => Math.max(1, Math.min(step, report.until - point.time));
  const mean = key => point => point[key] / (1000 * lengthOf(point));
  // Each layer is [class, name, point => value].
  const PLOTS = {
    trees: [['given', 'trees', mean('tree_ms')], ['would-give', 'only observed', mean('observed_tree_ms')]],
    requests: [
      ['given', 'given', point => point.grants],
      ['refused', 'refused', point => point.refusals],
      ['would-give', 'would be given', point => point.observed_grants],
      ['would-refuse', 'would be refused', point => point.observed_refusals]],
    waits: [
      ['idle', 'idle', point => point.wait_node_ms / HOUR_MS],
      ['queued', 'queued', point => point.pending_node_ms / HOUR_MS]],
  };

  // Round numbers from 0, the last of which is at least `most`.
  function levelsFor(most, areWhole) {
    const rough = Math.max(most / 4, areWhole ? 1 : 0), power = 10 ** Math.floor(Math.log10(rough));
    const gap = [1, 2, 5, 10].find(factor => factor * power >= rough) * power;
    return Array.from({length: Math.ceil(most / gap) + 1}, (_, i) => i * gap);
  }

  // A label is "2026-12-01 08:00:00 CET".
  function timeOf(point) {
    if (report.until - report.since > 10 * 86400)
      return point.label.slice(0, 10);
    return point.label.slice(5, 16);
  }

  function drawAxes({x, y, levels, width}) {
    const every = Math.ceil(series.length / Math.max(1, Math.floor((width - MARGIN.left) / 110)));
    return [
      ...levels.flatMap(level => [
        svg('line', {class: 'grid', x1: MARGIN.left, x2: width - MARGIN.right, y1: y(level), y2: y(level)}),
        svg('text', {x: MARGIN.left - 6, y: y(level) + 4, 'text-anchor': 'end'}, brief(level))]),
      ...series.flatMap((point, i) => i % every || x(i) > width - 80 ? [] : [
        svg('line', {class: 'grid', x1: x(i), x2: x(i), y1: y(0), y2: HEIGHT - 4}),
        svg('text', {x: x(i) + 3, y: HEIGHT - 4}, timeOf(point))]),
    ];
  }

  // Lest the time before the records read as a time in which nobody used SHARP.
  function drawUnkept({x, y}) {
    const points = Math.min(series.length, (report.whole_since - report.since) / step);
    if (report.is_whole || points <= 0)
      return [];
    const width = x(points) - x(0);
    return [svg('rect', {class: 'unkept', x: x(0), y: MARGIN.top, width, height: y(0) - MARGIN.top}),
      svg('text', {x: x(0) + 6, y: MARGIN.top + 16}, width > 160 ? 'records may be missing' : '')];
  }

  // Stacked: the tallest is drawn first, and the others over it.
  const stack = (layers, point) => sum(layers.map(([, , value]) => value(point)));
  const drawAreas = ({x, y}, layers) => layers.map(([kind], layer) => {
    const steps = series.map((point, i) => `V${y(stack(layers.slice(0, layer + 1), point)).toFixed(1)}H${x(i + 1).toFixed(1)}`);
    return svg('path', {class: `area ${kind}`, d: `M${x(0)} ${y(0)}${steps.join('')}V${y(0)}Z`});
  }).reverse();

  const drawSlots = ({x, y}, layers) => series.map((point, i) =>
    svg('rect', {class: 'slot', x: x(i), y: MARGIN.top, width: x(1) - x(0), height: y(0) - MARGIN.top},
      svg('title', {}, [`From ${point.label}`, ...layers.map(([, name, value]) => `${name}: ${brief(value(point))}`)].join('\n'))));

  function showPlot(id) {
    const place = byId(id), section = place.parentNode;
    const layers = PLOTS[id].filter(([, , value]) => series.some(value));
    section.hidden = !layers.length;
    if (section.hidden)
      return;
    const width = Math.max(place.clientWidth, LEAST_WIDTH);
    const levels = levelsFor(Math.max(...series.map(point => stack(layers, point))), id === 'requests');
    const frame = {
      width, levels,
      x: points => MARGIN.left + points / series.length * (width - MARGIN.left - MARGIN.right),
      y: value => MARGIN.top + (1 - value / levels.at(-1)) * (HEIGHT - MARGIN.top - MARGIN.bottom),
    };
    section.querySelector('.legend').replaceChildren(...legend(layers.map(layer => layer.slice(0, 2))));
    place.replaceChildren(svg('svg', {width, height: HEIGHT, role: 'img', 'aria-label': `${section.querySelector('h2').textContent} over time`},
      drawUnkept(frame), drawAxes(frame), drawAreas(frame, layers), drawSlots(frame, layers)));
  }

  function showPlots() {
    const [size, unit] = [[86400, 'day'], [3600, 'hour'], [60, 'minute'], [1, 'second']].find(([length]) => step % length === 0);
    for (const note of document.querySelectorAll('.step'))
      note.textContent = `in each ${step === size ? unit : counted(step / size, unit)}`;
    byId('requests').parentNode.classList.toggle('wide', !series.some(point => point.wait_node_ms || point.pending_node_ms));
    Object.keys(PLOTS).forEach(showPlot);
  }

  // A long list starts with its largest rows, since a browser is slow to lay out thousands.
  function showList(id, columns, rows) {
    const place = byId(id);
    const mode = ['Kind', row => row.observed ? 'only observed' : 'real'];
    const all = rows.some(row => row.observed) ? [...columns, mode] : columns;
    place.parentNode.hidden = !rows.length;
    showTable(place, all, rows.slice(0, FIRST_ROWS), '');
    if (rows.length <= FIRST_ROWS)
      return;
    const more = html('button', {class: 'more'}, `These are the first ${FIRST_ROWS}. Show all ${number(rows.length)}`);
    more.onclick = () => {
      showTable(place, all, rows, '');
      more.remove();
      place.focus();
    };
    place.after(more);
  }

  function showLists() {
    const name = (heading, key) => [heading, row => row[key] || '–', 'wrap'];
    const count = (heading, key) => [heading, row => number(row[key]), 'number'];
    const time = (heading, key) => [heading, row => hours(row[key]), 'number'];
    const hasClusters = new Set(report.users.map(row => row.cluster)).size > 1;
    const owner = [name('Tenant', 'tenant'), ...hasClusters ? [name('Cluster', 'cluster')] : []];
    const sums = [
      time('Tree-hours', 'tree_ms'), count('Jobs given', 'grants'), count('Really used', 'used'), count('Not used', 'unused'),
      count('No evidence', 'no_evidence'), count('Jobs refused', 'refusals'), time('Idle node-hours', 'wait_node_ms'),
      ...totals.pending_node_ms ? [time('Queued node-hours', 'pending_node_ms')] : []];
    const why = name('Why', 'meaning'), jobs = count('Jobs', 'count');
    const where = ['Commonest switch', row => row.switch ? `${number(row.count_at_switch)} at ${row.switch}` : '–', 'wrap'];
    showList('tenants', [...owner, ...sums], report.tenants);
    showList('users', [name('User', 'user'), ...owner, ...sums], report.users);
    showList('reasons', [why, jobs], report.reasons);
    showList('switches-refusing', [name('Switch', 'switch'), jobs], report.switches);
    showList('refusals', [name('User', 'user'), ...owner, why, jobs, where], report.refused_users);
    byId('reasons').parentNode.classList.toggle('wide', !report.switches.length);
  }

  showHeadlines();
  showLists();
  showPlots();
  window.onresize = showPlots;
}

showPeriod(JSON.parse(byId('data').textContent));
