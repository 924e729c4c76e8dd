// The page of sharp_cmd report, and the part of replay's page that --repaired adds.
'use strict';
const assert = require('node:assert/strict');
const fs = require('node:fs');
const {test} = require('node:test');
const rig = require('./rig');

const SIZES = {wide: {width: 1280, height: 900}, narrow: {width: 360, height: 740}};
// Such a switch streams for one job, so a second is refused there.
const QUANTUM = {assume_aggregation_nodes: 'quantum'};

function writeReport(t, daemon, ...options) {
  const file = rig.scratch(t)('report.html');
  const report = JSON.parse(rig.run('sharp_cmd', ['report', '--am', daemon.socket, '--json', '--html', file, ...options]));
  return {file, report};
}

async function assertFits(page, name) {
  for (const [size, viewport] of Object.entries(SIZES)) {
    await page.setViewportSize(viewport);
    await rig.eventually(async () => assert.deepEqual(await rig.sidewaysScrollers(page), []), 10);
    await rig.screenshot(page, `${name}-${size}`);
  }
  assert.doesNotMatch(await page.innerText('body'), /NaN|undefined|Infinity|\bnull\b/);
  assert.deepEqual(page.faults, []);
}

test('an empty period says so, and that it reaches past the records', async t => {
  const daemon = await rig.startDaemon(t, rig.scratch(t)('fabric', rig.hostileFabric()), QUANTUM);
  const {file, report} = writeReport(t, daemon, '--since', '2001-01-01');
  const page = await rig.openPage(t, `file://${file}`);
  assert.equal(await page.innerText('#notes'), report.notes.join('\n\n'));
  assert.match(await page.innerText('#summary'), /^No job was given SHARP/);
  assert.equal(await page.locator('svg, table').count(), 0);
  await assertFits(page, 'period-empty');
});

test("the page has the daemon's figures in plain words, and names stay text", async t => {
  const daemon = await rig.startDaemon(t, rig.scratch(t)('fabric', rig.hostileFabric()), QUANTUM);
  await daemon.reserve(1, rig.HOSTILE, 'n[1,3]', 'sat', {user: 'ann\u202ebob'});
  await daemon.reserve(2, 'bio', 'n[2,4]', 'sat');
  await daemon.ask({op: 'used', job: '1', outcome: 'used', message: 'seen'});
  const {file, report} = writeReport(t, daemon);
  const page = await rig.openPage(t, `file://${file}`);
  assert.deepEqual(await page.locator('#summary li').allTextContents(), report.summary);
  assert.deepEqual(await rig.columnsOf(page, 'users', 'User', 'Jobs given', 'Really used', 'Jobs refused'),
    [['ann?bob', '1', '1', '0'], ['ann', '0', '0', '1']]);
  assert.deepEqual(await rig.rowsOf(page, 'switches-refusing'), [[report.switches[0].switch, '1']]);
  assert.match((await page.locator('#requests .slot title').allTextContents()).join(), /given: 1/);
  assert.equal(await page.locator('img').count(), 0);
  assert.doesNotMatch(await page.innerText('body'), /[a-z]_(?!cmd)/);
  await assertFits(page, 'period-small');
});

test('a site that only observes sees what would have been', async t => {
  const daemon = await rig.startDaemon(t, rig.scratch(t)('fabric', rig.hostileFabric()), {...QUANTUM, mode: 'observe'});
  await daemon.reserve(1, 'ml', 'n[1,3]', 'sat');
  await daemon.reserve(2, 'bio', 'n[2,4]', 'sat');
  await rig.eventually(() => assert.equal(writeReport(t, daemon).report.observed_totals.refusals, 1));
  const page = await rig.openPage(t, `file://${writeReport(t, daemon).file}`);
  assert.match(await page.innerText('#tiles'), /Would be given SHARP\s+1\s[^]*Would be refused\s+1\s/);
  assert.match(await page.innerText('#summary'), /would have been given to 1 job and refused to 1\./);
  assert.deepEqual(await rig.columnsOf(page, 'tenants', 'Tenant', 'Kind'), [['ml', 'only observed'], ['bio', 'only observed']]);
  await assertFits(page, 'period-observed');
});

// A daemon cannot be given a past, so this makes up its points and repeats its rows.
function makeUpYear(report) {
  const DAY = 86400, HOUR_MS = 3600000, since = report.until - 365 * DAY;
  const series = Array.from({length: 365}, (_, day) => {
    const busy = day < 40 ? 0 : (day % 7 < 5 ? 1 : 0.6) * (0.4 + day / 600), time = since + day * DAY;
    return {...report.series[0], time, label: new Date(1000 * time).toISOString().replace('T', ' ').slice(0, 19),
      tree_ms: busy * 900 * 24 * HOUR_MS, grants: Math.round(busy * 3000), refusals: Math.round(busy * busy * 500),
      wait_node_ms: busy * (day * 37 % 90) * HOUR_MS, pending_node_ms: busy * 200 * HOUR_MS};
  });
  const sums = scale => ({tree_ms: 4321987 * HOUR_MS / scale, wait_node_ms: 9876 * HOUR_MS / scale,
    pending_node_ms: 43210 * HOUR_MS / scale, ...Object.fromEntries(Object.entries({grants: 912345, refusals: 87654, used: 400000,
      unused: 112345, no_evidence: 400000}).map(([key, count]) => [key, Math.round(count / scale)]))});
  const many = (rows, count) => Array.from({length: count}, (_, i) => ({...rows[0], ...sums(i + 8), count: 9000 - i,
    user: `user${i}`, tenant: i === 2 ? 'x'.repeat(200) : `project-${i % 400}`, cluster: i % 2 ? 'east' : 'west', observed: i === count - 1}));
  return {...report, since, whole_since: since + 40 * DAY, step: DAY, series, totals: sums(1), users: many(report.users, 5000),
    tenants: many(report.tenants, 400), refused_users: many(report.refused_users, 8000), switches: many(report.switches, 300)};
}

test('a year of a large site fits, and all rows can be had', async t => {
  const daemon = await rig.startDaemon(t, rig.scratch(t)('fabric', rig.hostileFabric()), QUANTUM);
  await daemon.reserve(1, 'ml', 'n[1,3]', 'sat');
  await daemon.reserve(2, 'bio', 'n[2,4]', 'sat');
  await daemon.ask({op: 'set_trial', hosts: 'n[1-4]', verdict: 'pays', manager: 'answered', best_speedup_percent: 163,
    best_size: 1 << 30, pays_from: 1 << 22});
  const {file, report} = writeReport(t, daemon, '--since', '2001-01-01');
  const data = JSON.stringify({...makeUpYear(report), is_whole: false}).replaceAll('<', '\\u003c');
  fs.writeFileSync(file, fs.readFileSync(file, 'utf8').replace(/(id="data".*\n).*/, (_, start) => start + data));
  const page = await rig.openPage(t, `file://${file}`);
  assert.match(await page.innerText('#tiles'), /78%\s+of 512,345 jobs with evidence; 400,000 without[^]*1\.63×/);
  assert.equal(await page.locator('.unkept').count(), 3);
  await assertFits(page, 'period-large');
  await page.click('#tenants + button');
  assert.equal((await rig.rowsOf(page, 'tenants')).length, 400);
});

test("a replay's page shows the printed worth of the repairs", async t => {
  const file = rig.scratch(t);
  const fabric = file('fabric', rig.run('sharp_cmd', ['generate', 'fat-tree', '--leaves', '8', '--spines', '4', '--rails', '2']));
  const replay = (...options) => rig.run('sharp_cmd', ['replay', file('trace', 'job,start_s,duration_s,nodes\n1,0,7200,3\n'),
    '--topology', fabric, '--hosts', 'n[1-3]', '--nodes', 'packed', '--repaired', '--report', file('report.html'), ...options]);
  const printed = replay('--without', 'n1/mlx5_1', '--without', 'spine2');
  const page = await rig.openPage(t, `file://${file('report.html')}`);
  const [gain] = await rig.rowsOf(page, 'worth');
  assert.deepEqual(gain, printed.match(/GAIN OVER RUN.*\n(.*)/)[1].split(/ {2,}/));
  assert.equal(gain[5], '+6');
  assert.equal(gain.at(-1), '+0 s');
  assert.deepEqual((await rig.rowsOf(page, 'repairs')).map(row => row[1].slice(0, 3)), ['no:', 'yes']);
  await page.setViewportSize(SIZES.wide);
  await rig.screenshot(page, 'repaired');
  replay();
  await page.reload();
  assert.match(await page.innerText('#repairs-note'), /nothing to repair/);
  assert.deepEqual(page.faults, []);
});
