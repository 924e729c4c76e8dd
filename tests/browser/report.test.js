// The page of sharp_cmd replay --report, against the tables that the same command prints.
'use strict';
const assert = require('node:assert/strict');
const {test} = require('node:test');
const rig = require('./rig');

const SELENE = 'fabrics/selene-compute.ibnetdiscover', TRACE = 'traces/alcf-thetagpu.csv';
const HEADING = 'job,start_s,duration_s,nodes,tenant\n';
const sharp = (...args) => rig.run('sharp_cmd', args);

async function replay(t, trace, topology, ...options) {
  const report = rig.scratch(t)('report.html');
  const printed = sharp('replay', trace, '--topology', topology, '--report', report, ...options);
  return {printed, page: await rig.openPage(t, `file://${report}`)};
}

function replayMadeUp(t, lines, ...options) {
  const file = rig.scratch(t);
  return replay(t, file('trace', HEADING + lines.join('\n')), file('fabric', rig.hostileFabric()), ...options);
}

// The rows of the printed table whose second heading is that one.
function tableOf(printed, heading) {
  const tables = printed.trim().split('\n\n').map(text => text.split('\n').map(line => line.trim().split(/ {2,}/)));
  return tables.find(([headings]) => headings[1] === heading)?.slice(1) ?? [];
}

async function assertSameFigures({printed, page}) {
  const shown = async id => (await rig.rowsOf(page, id)).map(row => row.map(cell => cell.replace(/(?<=\d),(?=\d{3})/g, '')));
  const runs = tableOf(printed, 'SETTINGS');
  assert(runs.length > 0);
  assert.deepEqual(await shown('runs'), runs);
  assert.deepEqual(await shown('extent'), tableOf(printed, 'HOSTS'));
  assert.deepEqual(await shown('waits'), tableOf(printed, 'DELAYED'));
  for (const [run] of runs) {
    await page.click(`#runs button[value="${run}"]`);
    for (const [id, heading, columns] of [['reasons', 'DENIED FOR', 5], ['fallbacks', 'FELL BACK TO LLT FOR', 5], ['tenants', 'TENANT']])
      assert.deepEqual((await shown(id)).map(row => row.slice(0, columns)).sort(),
        tableOf(printed, heading).filter(row => row[0] === run).map(row => row.slice(1)).sort());
  }
  assert.deepEqual(page.faults, []);
}

test('a report plots the chosen run, and names stay text', async t => {
  const file = rig.scratch(t), tenant = '</script><img src=x onerror=alert(1)><!--';
  const trace = file('<u>trace', `job,start_s,duration_s,nodes,tenant\n1,0,480,2,${tenant}\n2,100,100,4,${tenant}\n`);
  sharp('replay', trace, '--topology', file('fabric', rig.hostileFabric()), '--nodes', 'packed',
    '--compare', 'tenant_max_jobs=1', '--report', file('report.html'));
  const page = await rig.openPage(t, `file://${file('report.html')}`);
  const slot = () => page.locator('#nodes .slot title').nth(60).textContent();
  assert.equal(await slot(), 'At 2 min\nstreaming trees: 6\nlow-latency trees: 0\nrefused: 0');
  await page.click('#runs tr:has-text("tenant_max_jobs=1")');
  assert.equal(await slot(), 'At 2 min\nstreaming trees: 2\nlow-latency trees: 0\nrefused: 4');
  assert.deepEqual(await rig.columnsOf(page, 'tenants', 'Tenant', 'Jobs', 'Granted'), [[tenant, '2', '50.0%']]);
  assert.equal((await rig.rowsOf(page, 'reasons'))[0][0], 'tenant_limit');
  assert.equal(await page.locator('img, u').count(), 0);
  await page.setViewportSize({width: 60, height: 600});
  await page.waitForFunction(() => document.querySelector('#nodes svg').clientWidth < 600);
  assert.deepEqual(page.faults, []);
});

// Each tenant's second job is refused. Its share, and the node-hours, lie at or beside a half.
const CLOSE_CALLS = [[1, 6], [3, 13], [1449, 100000 - 1449], [12346, 100000 - 12346], [450, 4050], [7, 9], [11, 2]]
  .flatMap(([short, long], i) => [`${2 * i},${i * 100000},${long},2,t${i}`, `${2 * i + 1},${i * 100000},${short},2,t${i}`]);

for (const setting of ['driver=advisory', 'driver=ufm', 'mode=observe']) {
  test(`with ${setting}, every figure of a report is the printed one`, async t => {
    const result = await replayMadeUp(t, [...CLOSE_CALLS, '98,0,900,10,large', '99,0,60,1,small'],
      '--set', setting, '--nodes', 'packed', '--compare', 'tenant_max_jobs=1');
    assert.deepEqual(await rig.columnsOf(result.page, 'runs', 'Settings'), [[setting], [`${setting} tenant_max_jobs=1`]]);
    await assertSameFigures(result);
  });
}

test('a report has the seed, the scale, who asks, and what was left out', async t => {
  const seed = '9007199254740993';
  const {page, printed} = await replayMadeUp(t, [...CLOSE_CALLS, '98,0,900,10,large', '99,0,60,1,small'],
    '--seed', seed, '--asking', '70', '--scale', '150');
  assert.equal(await page.textContent('#about'), `trace on fabric · seed ${seed} · jobs scaled to 150%`);
  assert.match(await page.textContent('#basis'), /^Shares are of the jobs that ask \(70%\)/);
  assert.equal(await page.textContent('#left-out'), printed.split('\n')[0]);
  assert.deepEqual((await rig.columnsOf(page, 'extent', 'Too large'))[0], ['1']);
});

test('a report says why one run is better', async t => {
  const {page} = await replayMadeUp(t, ['1,0,3600,2,a', '2,0,3600,6,a'], '--nodes', 'packed', '--set', 'tenant_max_jobs=1',
    '--compare', 'tenant_max_jobs=2', '--compare', 'tenant_max_jobs=3');
  assert.equal(await page.textContent('#better'),
    'Runs 2 and 3 are equally good. Run 2 gives streaming trees on every rail to 100.0% of node-hours, and run 1 to 25.0%.');
  assert.deepEqual(await rig.rowsOf(page, 'differences'), [
    ['Settings', 'tenant_max_jobs=1 tenant_max_jobs=2', 'tenant_max_jobs=1'],
    ['Refused: at a limit on jobs or trees', 'none', '1 job, 75.0% of node-hours'],
  ]);
  await page.click('#runs button[value="3"]');
  assert.match(await page.textContent('#better'), /^Runs 2 and 3 are equally good. Run 3 gives/);
});

test('of runs with equal shares, the one with the shorter wait is better, and a wait for trees is called so', async t => {
  const result = await replayMadeUp(t, ['1,0,36000,2,a', '2,0,3600,2,a'], '--nodes', 'packed', '--sharp', 'wait,sat',
    '--set', 'tenant_max_jobs=1', '--compare', 'tenant_max_jobs=2');
  const {page} = result;
  assert.match(await page.textContent('#tiles'), /Delayed10 waited for nodes, 1\sfor\strees/);
  assert.equal(await page.textContent('#better'),
    'Runs 2 and 1 give trees to the same shares, but jobs wait 0 s on average in run 2, and 5.0 h in run 1.');
  await assertSameFigures(result);
});

test('runs that all tie have no best, and more trees for a longer wait have a price', async t => {
  const jobs = ['1,0,36000,2,a', '2,0,3600,2,a'];
  const tie = await replayMadeUp(t, jobs, '--nodes', 'packed', '--nodes', 'steered');
  assert.equal(await tie.page.textContent('#better'), 'Runs 1 and 2 are equally good.');
  const {page} = await replayMadeUp(t, jobs, '--nodes', 'packed', '--sharp', 'sat', '--sharp', 'wait,sat', '--set', 'tenant_max_jobs=1');
  assert.match(await page.textContent('#better'), /^Run 2 gives .* That has a price: jobs wait 5.0 h on average in run 2/);
});

test('a wait is in the same fitting unit on the page and in print', async t => {
  for (const [seconds, text] of [[200, '100 s'], [900, '7.5 min'], [864000, '5.0 days']]) {
    const result = await replayMadeUp(t, [`1,0,${seconds},8,a`, '2,0,60,8,a'], '--nodes', 'packed');
    assert.deepEqual(await rig.columnsOf(result.page, 'waits', 'Mean wait', 'Waited for nodes'), [[text, '1']]);
    await assertSameFigures(result);
  }
});

test('a report explains each code word that it shows, and is cut at no width', async t => {
  const {page} = await replayMadeUp(t, [...CLOSE_CALLS, `97,0,60,2,${'W'.repeat(100)}`],
    '--set', 'app_resources_default_limit=64', '--set', 'tenant_max_jobs=1', '--compare', 'reservation_max_jobs_per_hca=2',
    ...['any', 'llt', 'wait,sat'].flatMap(words => ['--sharp', words]),
    ...['packed', 'scattered', 'steered'].flatMap(nodes => ['--nodes', nodes]));
  for (const width of [1280, 1110, 970, 700]) {
    await page.setViewportSize({width, height: 720});
    await rig.eventually(async () => assert.deepEqual([width, await rig.sidewaysScrollers(page)], [width, []]), 5);
    await rig.screenshot(page, `report-${width}`);
  }
  const explained = await page.locator('dt').allTextContents();
  const shown = (await rig.columnsOf(page, 'runs', 'Request', 'Nodes')).flat().flatMap(words => words.split(','));
  assert.deepEqual(shown.filter(word => !explained.includes(word)), []);
  assert.deepEqual(await rig.columnsOf(page, 'reasons', 'Reason', 'Meaning'), [['tenant_limit', 'At a limit on jobs or trees']]);
});

test('at 400 px a report shows its first shares at once, and nothing is off to the side', async t => {
  const {page} = await replayMadeUp(t, CLOSE_CALLS, '--set', 'app_resources_default_limit=64', '--compare', 'tenant_max_jobs=1');
  await page.click('#runs button[value="3"]');
  await page.setViewportSize({width: 400, height: 700});
  await rig.eventually(async () => assert.deepEqual(await rig.sidewaysScrollers(page), []), 5);
  const boxes = await page.$$eval('#runs tbody tr:first-child td:has(.meter)',
    cells => cells.map(cell => cell.getBoundingClientRect().toJSON()));
  assert.equal(boxes.length, 6);
  assert(boxes.every(box => box.top >= 0 && box.right <= 400 && box.bottom <= 700));
});

test('a report of a real trace shows what replay prints', rig.needs(TRACE), async t => {
  const result = await replay(t, rig.publicFile(TRACE), rig.publicFile(SELENE),
    '--hosts', 'luna-[0001-0024]', '--sharp', 'any', '--compare', 'tenant_max_jobs=1');
  assert(tableOf(result.printed, 'FELL BACK TO LLT FOR').length > 0);
  await assertSameFigures(result);
  await result.page.setViewportSize({width: 1280, height: 720});
  await rig.eventually(async () => assert.deepEqual(await rig.sidewaysScrollers(result.page), []), 5);
  await rig.screenshot(result.page, 'report');
  await result.page.setViewportSize({width: 400, height: 800});
  await rig.eventually(async () => assert.deepEqual(await rig.sidewaysScrollers(result.page), []), 5);
  await rig.screenshot(result.page, 'report-phone');
});
