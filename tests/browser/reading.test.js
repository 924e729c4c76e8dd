// What an operator reads on the status page must be true, in view, and within the keyboard's reach.
'use strict';
const assert = require('node:assert/strict');
const fs = require('node:fs');
const {test} = require('node:test');
const rig = require('./rig');

const {eventually, columnsOf, rowsOf, openSignedIn} = rig;
const LAPTOP = {width: 1280, height: 720}, PHONE = {width: 400, height: 800};
const pair = i => `n[${2 * i + 1}-${2 * i + 2}]`;
const start = (t, hosts, settings) => rig.startDaemon(t, rig.scratch(t)('fabric', rig.hostileFabric(hosts)), settings);
const plainFabric = t =>
  rig.scratch(t)('fabric', rig.run('sharp_cmd', ['generate', 'fat-tree', '--hosts', '8', '--rails', '2', '--hosts-per-leaf', '2']));
const isInView = (page, selector) => page.$eval(selector, node => {
  const box = node.getBoundingClientRect();
  return box.top >= -1 && box.bottom <= innerHeight + 1 && box.left >= 0 && box.right <= innerWidth;
});

async function tell(daemon, request) {
  const reply = await daemon.ask(request);
  assert(reply.ok, reply.message);
  return reply;
}

test('an empty site says so in every list', async t => {
  const daemon = await start(t, 8), page = await openSignedIn(t, daemon, '', {viewport: LAPTOP});
  const text = await page.innerText('main');
  assert.doesNotMatch(text, /undefined|NaN|null|Infinity/);
  assert.match(text, /No trial has been run.*No job holds trees.*No tenant has asked.*No refusal in/s);
  await rig.screenshot(page, 'empty');
  assert.deepEqual(page.faults, []);
});

test('an observed job never reads as a grant or a refusal', async t => {
  const daemon = await start(t, 8, {mode: 'observe', enforce_accounts: 'real'});
  daemon.watch();
  await daemon.reserve(1, 'a', 'n[1-4]');
  await daemon.reserve(2, 'a', 'n[1-2]');
  await daemon.reserve(3, 'real', 'n[5-6]');
  const page = await openSignedIn(t, daemon, '#job=1', {viewport: LAPTOP});
  assert.match(await page.textContent('#chosen'), /^Job 1 of a is only observed, and was given nothing. It would get 2 streaming/);
  assert.deepEqual(await columnsOf(page, 'jobs', 'Status', 'Trees'),
    [['granted', '2 streaming'], ['observed: given nothing', 'would get 2 streaming']]);
  assert.deepEqual((await columnsOf(page, 'events', 'Event')).flat().slice(0, 3), ['granted', 'would be refused', 'would be granted']);
  assert.match((await columnsOf(page, 'refusals', 'Why'))[0][0], /^Only observed/);
  assert.match(await page.textContent('#notices'), /only jobs of accounts real are given trees/);
  assert.match(await page.textContent('#tiles'), /observed jobs included/);
  assert.equal(await page.locator('.trees.observed').count(), 1);
  await rig.screenshot(page, 'partly-observed');
  await tell(daemon, {op: 'set', setting: 'mode', value: 'off'});
  await page.waitForSelector('#notices >> text=Mode off');
  assert.deepEqual(page.faults, []);
});

test('typing neither hides a hung daemon, nor makes a sound one look hung', async t => {
  const daemon = await start(t, 8), page = await openSignedIn(t, daemon, '', {viewport: LAPTOP});
  await daemon.reserve(1, 'a'.repeat(9), 'n[1-2]');
  // It types in the page itself, where a busy machine cannot open a gap between two keys.
  await page.evaluate(() => setInterval(() => {
    const filter = document.getElementById('filter');
    filter.value = filter.value === 'aa' ? 'aaa' : 'aa';
    filter.dispatchEvent(new Event('input'));
  }, 50));
  await page.waitForSelector('main:not(.stale) #events >> text=granted', {timeout: 15000});
  await page.evaluate(() => scrollTo(0, document.body.scrollHeight));
  daemon.signal('SIGSTOP');
  await page.waitForSelector('main.stale', {timeout: 10000});
  assert(await isInView(page, '#alerts p'));
  assert.match(await page.title(), /^Out of date/);
  await page.screenshot({path: `${process.env.SHARP_SCREENSHOTS}/hung.png`});
  daemon.signal('SIGCONT');
  await page.waitForSelector('main:not(.stale)');
});

test('500 jobs are one tab stop, and the chosen one and its map are both in view', async t => {
  const fabric = rig.run('sharp_cmd', ['generate', 'fat-tree', '--hosts', '1002', '--rails', '2', '--hosts-per-leaf', '8']);
  const daemon = await rig.startDaemon(t, rig.scratch(t)('fabric', fabric));
  for (let i = 0; i <= 500; i++)
    assert.equal((await daemon.reserve(i + 1, `t${i % 7}`, pair(i), 'llt')).status, 'granted');
  const page = await openSignedIn(t, daemon, '', {viewport: LAPTOP});
  const focused = () => page.evaluate(() => document.activeElement.closest('#jobs') && document.activeElement.value);
  const press = async (key, expected) => {
    await page.keyboard.press(key);
    assert.equal(await focused(), expected, key);
  };
  await page.focus('#filter');
  await press('Tab', 'c/501');
  await press('Tab', null);
  await press('Shift+Tab', 'c/501');
  await press('End', 'c/2');
  await press('PageUp', 'c/12');
  await press('ArrowDown', 'c/11');
  await page.$eval('#jobs', list => list.scrollIntoView());
  await press('Enter', 'c/11');
  assert.deepEqual([await isInView(page, '#map'), await isInView(page, '#chosen'), await isInView(page, ':focus')], [true, true, true]);
  await page.screenshot({path: `${process.env.SHARP_SCREENSHOTS}/many-jobs.png`});
  await press('Tab', null);
  await press('Shift+Tab', 'c/11');
  await page.fill('#filter', '1');
  assert.deepEqual((await columnsOf(page, 'jobs', 'Job'))[0], ['1']);
  await page.setViewportSize(PHONE);
  await page.click('#jobs button[value="c/501"]');
  assert(await isInView(page, '.root'));
  assert.deepEqual(page.faults, []);
});

test('a search puts whole names first, and knows CLUSTER/ID, in every list', async t => {
  const daemon = await start(t, 8);
  await daemon.reserve(7, 'a', 'n[1-2]', '', {user: 'li', alias: '6_1'});
  await daemon.reserve(7, 'a', 'n[3-4]', '', {user: 'alice', cluster: 'other'});
  await daemon.reserve(8, 'a', 'n[1-2]', '', {user: 'li'});
  for (let job = 70; job < 125; job++)
    await daemon.reserve(job, 'a', 'n[1-2]', '', {user: 'alice'});
  const page = await openSignedIn(t, daemon);
  const finds = async (text, id, heading, first) => {
    await page.fill('#filter', text);
    await eventually(async () => assert.deepEqual((await columnsOf(page, id, heading)).flat().slice(0, 2), first), 10);
  };
  await finds('li', 'jobs', 'User', ['li', 'alice']);
  await finds('LI', 'refusals', 'User', ['li', 'alice']);
  await finds('other/7', 'jobs', 'User', ['alice']);
  await finds('other/7', 'events', 'Job', ['7']);
  await finds('c/7', 'events', 'Job', ['6_1', '79']);
  await finds('c/6_1', 'jobs', 'User', ['li']);
  await finds('c/6_1', 'events', 'Job', ['6_1']);
  assert.deepEqual(page.faults, []);
});

test('every kind of limit in Slurm shows, and one of 0 is a limit reached', async t => {
  const daemon = await start(t, 8, {tenant_max_jobs: 5});
  await tell(daemon, {op: 'set_accounts', cluster: 'c', accounts: {
    parents: {physics: 'root', shut: 'root'},
    limits: {'shut': 0, 'physics/ann': 1, 'physics/bo/gpu': 2}, per_job: {'physics/eve': 0, 'physics': 1},
    qos: {gold: {jobs: 6, jobs_per_user: 3, jobs_per_account: 4, per_job: 1}, tin: {per_job: 0}},
  }});
  await daemon.reserve(1, 'physics', 'n[1-2]');
  const page = await openSignedIn(t, daemon, '', {viewport: LAPTOP});
  assert.deepEqual((await columnsOf(page, 'tenants', 'Tenant', 'Jobs'))[0], ['shut', '0 of 0 (Slurm)']);
  assert.match(await page.textContent('#accounts'), /shut at its limit/);
  assert.deepEqual(await rowsOf(page, 'limits'), [
    ['account shut, with those below it', 'none'], ['each job of user eve in account physics', 'none'],
    ['each job in QOS tin', 'none'], ['user ann in account physics', 'at most 1'],
    ['user bo in account physics, in partition gpu', 'at most 2'], ['each user in QOS gold', 'at most 3'],
    ['each account in QOS gold', 'at most 4'], ['QOS gold', 'at most 6'],
  ]);
  await rig.screenshot(page, 'limits');
  assert.deepEqual(page.faults, []);
});

test('long names push no column out, at any width', async t => {
  const daemon = await start(t, 28), long = letter => letter.repeat(60), hosts = 'n[1,3,5,7,9,11,13,15,17,19,21,23]';
  const who = letter => ({user: `\u202e${long(letter)}`, cluster: long(letter), alias: long('9')});
  await tell(daemon, {op: 'set_accounts', cluster: long('W'), accounts: {parents: {[long('w')]: 'root'}, limits: {[`${long('w')}/${long('u')}`]: 3}}});
  await daemon.reserve(long('1'), long('W'), hosts, '', who('W'));
  await daemon.reserve(long('2'), long('M').repeat(3), 'n[25-26]', '', who('M'));
  await daemon.reserve(long('3'), rig.HOSTILE, hosts, '', who('M'));
  await daemon.reserve(4, 'short', hosts);
  daemon.wait(long('5'), long('W'), hosts, who('W'));
  daemon.wait(6, 'short', hosts);
  await tell(daemon, {op: 'used', job: long('1'), outcome: 'used', message: long('x').repeat(3)});
  const {trees: [{root}]} = await tell(daemon, {op: 'why', hosts: 'n[27-28]'});
  await tell(daemon, {op: 'drain', place: root, reason: long('y').repeat(3)});
  const page = await openSignedIn(t, daemon);
  await page.waitForSelector('#waiting tbody tr:nth-child(2)');
  await page.click('#jobs button');
  for (const width of [1280, 1110, 970, 700, 400]) {
    await page.setViewportSize({width, height: 800});
    await eventually(async () => assert.deepEqual([width, await rig.sidewaysScrollers(page)], [width, []]), 5);
    await rig.screenshot(page, `long-names-${width}`);
  }
  assert.equal(await page.locator(`#tenants [title="${long('M')}/${long('M').repeat(3)}"]`).count(), 1);
  assert.deepEqual(page.faults, []);
});

test('drains are listed with their reasons, and marked on the map', async t => {
  const daemon = await rig.startDaemon(t, plainFabric(t));
  daemon.watch();
  for (const [place, reason] of [['spine1', '<u>firmware'], ['leaf1:4', 'bent'], ['n7/mlx5_1', 'flapping']])
    await tell(daemon, {op: 'drain', place, reason});
  const page = await openSignedIn(t, daemon, '', {viewport: LAPTOP});
  const marked = () => page.$$eval('.switch title', titles => titles.map(title => title.textContent.split('\n'))
    .filter(lines => lines.length > 3).map(lines => [lines[0].split(' ')[0], ...lines.slice(3)]).sort());
  assert.deepEqual((await columnsOf(page, 'drains', 'Place', 'Reason')).sort(),
    [['leaf1:4', 'bent'], ['n7/mlx5_1', 'flapping'], ['spine1', '<u>firmware']]);
  assert.deepEqual(await marked(), [
    ['leaf1', 'Drained: cable leaf1:4 (bent)'], ['leaf8', 'Drained: adapter n7/mlx5_1 (flapping)'],
    ['spine1', 'Drained: switch spine1 (<u>firmware)'], ['spine2', 'Drained: cable leaf1:4 (bent)'],
  ]);
  assert.deepEqual([await page.locator('.switch.drained').count(), await page.locator('#map .drain').count()], [1, 3]);
  await rig.screenshot(page, 'drains');
  await tell(daemon, {op: 'drain', place: 'all', reason: 'the manager is down'});
  await page.waitForSelector('#notices >> text=no new job gets trees: the manager is down');
  await page.waitForFunction(() => !document.querySelector('.switch:not(.drained)'));
  assert.doesNotMatch(await page.textContent('#health'), /All is well/);
  assert.deepEqual(page.faults, []);
});

test('it shows the last trial, whose log reported a fault, and which nodes lack the plugin', async t => {
  const daemon = await rig.startDaemon(t, plainFabric(t));
  daemon.watch();
  await daemon.reserve(4711, 'a', 'n[1-2]');
  await tell(daemon, {op: 'set_trial', hosts: 'n[1-2]', verdict: 'pays', manager: 'answers',
    best_speedup_percent: 187, best_size: 1 << 28, pays_from: 1 << 20});
  await tell(daemon, {op: 'report_faults', cluster: 'c', job: '4711', places: ['n1/mlx5_0']});
  const page = await openSignedIn(t, daemon, '', {viewport: LAPTOP});
  assert.match(await page.textContent('#trial'),
    /^Last trial, .*, on n\[1-2\]: SHARP pays for messages from 1 MiB; at best 1.87 times as fast, at 256 MiB\.$/);
  assert.match(await page.textContent('#alerts'), /refused adapter n1\/mlx5_0, says the log of job 4711To mend: confirm it/);
  await tell(daemon, {op: 'set_nodes', cluster: 'c', nodes: [{name: 'n5', host: 'n5', started: Math.ceil(Date.now() / 1000)}]});
  await page.waitForSelector('#alerts >> text=without the plugin, so their jobs get no SHARP (1): n5');
  const reply = await fetch(`${daemon.url}api/v1/status`, {headers: {Authorization: `Bearer ${rig.TOKEN}`}});
  assert(!('exposed_files' in await reply.json()), 'a token is told which secrets lie open');
  await rig.screenshot(page, 'reports');
  assert.deepEqual(page.faults, []);
});

test('a job that needs no trees is not counted as refused', async t => {
  const daemon = await start(t, 8);
  await daemon.reserve(1, 'a', 'n[1-2]', '', {needs_no_trees: true});
  const page = await openSignedIn(t, daemon);
  assert.match(await page.textContent('#tiles'), /Refused0since [\d:]*Needed no trees1/);
  assert.deepEqual((await columnsOf(page, 'events', 'Job', 'Event'))[0], ['1', 'needed no trees']);
  assert.deepEqual(await rowsOf(page, 'refusals'), []);
});

test('measured counts get a verdict only where they prove one', async t => {
  const daemon = await start(t, 8), counted = {reported: true, other_collectives: 2, other_bytes: 64};
  const cases = [
    [{...counted, sharp_collectives: 3, sharp_bytes: 3072}, /^used measured: 3 /], [counted, /^not used measured: nothing/],
    [{...counted, partial: true}, /^not known yet /], [{stood_aside: true}, /^not known not measured/],
  ];
  for (const [i, [evidence]] of cases.entries()) {
    await daemon.reserve(i, 'a', pair(i), 'measure');
    const {grant, key} = await tell(daemon, {op: 'verdict', cluster: 'c', job: String(i), with_key: true});
    await tell(daemon, {op: 'measured', grant, key, source: 1, evidence});
  }
  const page = await openSignedIn(t, daemon);
  await eventually(async () => {
    const outcomes = new Map(await columnsOf(page, 'uses', 'Job', 'Outcome'));
    cases.forEach(([, pattern], i) => assert.match(outcomes.get(String(i)), pattern));
    assert.match(await page.textContent('#use-sums'), /4 granted; 1 used, .* 0 measured as unused/);
  }, 15);
  await rig.screenshot(page, 'measured');
  assert.deepEqual(page.faults, []);
});

test('every reason that sharp_am can give has its meaning in words', async t => {
  const source = fs.readFileSync(`${__dirname}/../../common/reason.c`, 'utf8');
  const reasons = [...source.matchAll(/\] = "(\w+)"/g)].map(([, word]) => word);
  const page = await openSignedIn(t, await start(t, 8));
  assert(reasons.length > 10);
  assert.deepEqual(await page.evaluate(words => words.filter(word => meaningOf(word) === word), reasons), []);
});
