// The part of replay's report that --repaired adds. It follows report.js, which reads the data.
'use strict';

function showWorth() {
  // Rounds as worth.c does.
  const sign = value => value <= -0.5 ? '-' : '+';
  const signed = value => sign(value) + number(Math.floor(Math.abs(value) + 0.5));
  const kinds = [['streaming_on_all_rails', 'all rails'], ['streaming', 'streaming'], ['granted', 'granted']];
  const gains = html('div', {id: 'worth', class: 'scroll tall fours'});
  const repairs = html('div', {id: 'repairs', class: 'scroll', tabindex: 0});

  document.querySelector('main > section').after(html('section', {class: 'wide'},
    html('div', {class: 'heading'}, html('h2', {}, 'What the repairs are worth')),
    html('p', {id: 'repairs-note', class: 'lead'}, report.repairs_note), gains, repairs));
  gains.hidden = !report.worth.length;
  repairs.hidden = !report.repairs.length;
  showTable(gains, [
    ['Run', row => String(row.run)],
    ['Gain over run', row => String(row.unrepaired_run)],
    ...[['jobs', 'Jobs'], ['node_hours', 'Node-hours']].flatMap(([key, unit]) =>
      kinds.map(([kind, title]) => [`${unit}, ${title}`, row => signed(row[kind][key]), 'number'])),
    ['Hosts', row => signed(row.hosts), 'number'],
    ['Mean wait', row => sign(row.mean_wait_s) + formatWait(Math.abs(row.mean_wait_s)), 'number'],
  ], report.worth, '');
  showTable(repairs, [
    ['Repair', repair => repair.message, 'wrap'],
    ['Modelled', repair => repair.modelled ? 'yes' : `no: ${repair.why}`, 'wrap'],
  ], [...report.repairs].sort((a, b) => a.modelled - b.modelled), '');
}

if (report.repairs)
  showWorth();
