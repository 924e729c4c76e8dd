// An administrator's questions of the day, put to the status page under each kind of daemon.
'use strict';
const assert = require('node:assert/strict');
const fs = require('node:fs');
const {test} = require('node:test');
const rig = require('./rig');

const {eventually, columnsOf, openSignedIn, signIn} = rig;
const pair = i => `n[${2 * i + 1}-${2 * i + 2}]`;

// The test runs once for each kind, and gets a way to start a daemon of it on 26 hosts.
function underEach(title, body) {
  for (const kind of ['advisory', 'ufm', 'observe']) {
    test(`${kind}: ${title}`, t => body(t, async settings => {
      const topology = rig.scratch(t)('fabric', rig.hostileFabric(26));
      let own = {};
      if (kind === 'ufm')
        own = (await rig.startUfm(t, topology)).settings;
      if (kind === 'observe')
        own = {mode: kind};
      return rig.startDaemon(t, topology, {...own, ...settings});
    }, kind));
  }
}

underEach('a refusal is found behind fifty others, with who held the trees', async (t, start, kind) => {
  const daemon = await start();
  await daemon.reserve(7001, 'a', 'n[1-2]', 'sat', {user: '<u>holly'});
  await daemon.reserve(7002, 'b', 'n[2-3]', 'sat', {user: 'r&d+1'});
  for (let job = 8001; job <= 8050; job++)
    await daemon.reserve(job, 'b', 'n[1-2]', 'sat');
  const page = await openSignedIn(t, daemon);
  assert.equal(await page.textContent('#refusals-note'), 'the latest 50 of 51');
  assert.match(await page.textContent('#events-note'), /^the latest 50 of 5\d$/);
  for (const text of ['7002', 'R&D+1']) {
    await page.fill('#filter', 'nobody');
    await page.waitForSelector('text=No refusal in the history matches.');
    await page.fill('#filter', text);
    await eventually(async () => assert.deepEqual(await columnsOf(page, 'refusals', 'Job', 'User', 'Hosts', 'Held by'),
      [['7002', 'r&d+1', 'n[2-3]', 'job 7001 of <u>holly']]));
  }
  assert.match((await columnsOf(page, 'refusals', 'Why'))[0][0], kind === 'observe' ? /^Only observed.*\(hca_limit\)$/ : /^Another job has an adapter: /);
  assert.deepEqual(await columnsOf(page, 'events', 'Job'), [['7002']]);
  await page.fill('#filter', '');
  await page.click('#refusals-more');
  await eventually(async () => assert.deepEqual((await columnsOf(page, 'refusals', 'Job'))[50], ['7002']));
  assert(await page.isHidden('#refusals-more'));
  assert.deepEqual(page.faults, []);
});

test('holders are named as squeue names them, and the rest are counted', async t => {
  const daemon = await rig.startDaemon(t, rig.scratch(t)('fabric', rig.hostileFabric(26)), {});
  for (let task = 1; task <= 5; task++)
    await daemon.reserve(task, 'a', `n[${2 * task - 1}-${2 * task}]`, 'llt', {alias: `70_${task}`});
  await daemon.reserve(80, 'b', 'n[1-10]', 'llt');
  const page = await openSignedIn(t, daemon);
  await eventually(async () => assert.match((await columnsOf(page, 'refusals', 'Held by'))[0][0],
    /^(job 70_\d of ann, ){3}and 2 more$/));
  assert.deepEqual(page.faults, []);
});

underEach('the banner says what sharp_cmd status says', async (t, start) => {
  const file = rig.scratch(t), fabric = rig.hostileFabric(26);
  fs.mkdirSync(file('out'));
  const daemon = await start({telemetry_file_path: file('out/telemetry'), telemetry_interval: 10});
  const page = await openSignedIn(t, daemon);
  const said = () => rig.run('sharp_cmd', ['status', '--am', daemon.socket]).replace(/\d+ s ago/g, 'N s ago');
  const shown = async () => (await page.textContent('#alerts')).replace(/\d+ s ago/g, 'N s ago');
  // The pattern's groups are what the command prints. The page has 3 s to follow.
  const agree = async pattern => {
    const [, ...texts] = await eventually(() => said().match(pattern) ?? assert.fail(said()));
    await eventually(async () => {
      const banner = await shown();
      assert(texts.every(text => banner.includes(text)), `${banner} lacks ${texts}`);
    }, 3);
    assert.doesNotMatch(await page.textContent('#health'), /All is well|No faults/);
  };
  const allIsWell = async () => {
    await page.waitForSelector('#health .good');
    assert.equal(await shown(), '');
    assert.doesNotMatch(said(), /^(warning|fault|No watcher)/m);
  };
  await agree(/^(No watcher .*)/m);
  const killWatcher = daemon.watch();
  await allIsWell();
  // Root can write anywhere, but not into a directory that is gone.
  fs.rmSync(file('out'), {recursive: true});
  fs.writeFileSync(daemon.topology, '<u>garbage\n');
  await agree(/^warning +fabric +(.*)\n +to mend: +(.*)/m);
  await agree(/^warning +telemetry +(.*)\n +to mend: +(.*)/m);
  await rig.screenshot(page, 'faults');
  fs.mkdirSync(file('out'));
  fs.writeFileSync(daemon.topology, fabric);
  await allIsWell();
  killWatcher();
  await agree(/^(The watcher of cluster c has disconnected.*)/m);
  assert.deepEqual(page.faults, []);
});

underEach('a stopped daemon is marked within 5 s', async (t, start) => {
  const daemon = await start();
  daemon.watch();
  const page = await openSignedIn(t, daemon);
  await page.waitForSelector('#health .good');
  // Just after an answer is the worst moment.
  await page.waitForEvent('requestfinished', request => request.url().endsWith('/status'));
  daemon.signal('SIGSTOP');
  const stopped = Date.now();
  await page.waitForFunction(() => document.querySelector('main.stale'), null, {timeout: 5000});
  t.diagnostic(`stale after ${Date.now() - stopped} ms`);
  assert.match(await page.textContent('#alerts'), /does not answer.*out of date/);
  assert.equal(await page.textContent('#health'), '');
  daemon.signal('SIGCONT');
  await page.waitForSelector('main:not(.stale) #health .good');
  assert.deepEqual(page.faults, []);
});

underEach('the sixth wrong token is one too many, and each costs one request', async (t, start) => {
  const daemon = await start(), page = await rig.openPage(t, daemon.url), asked = [];
  page.on('request', request => asked.push(request.url()));
  for (let tries = 1; tries <= 6; tries++) {
    await signIn(page, `wrong-token-${tries}`);
    await page.waitForFunction(() => !sessionStorage.length);
    assert.match(await page.textContent('#alerts'), tries < 6 ? /^sharp_am does not know that token\.$/ : /too many tries/);
  }
  assert.equal(asked.length, 6);
  assert(await page.isVisible('#token') && await page.isDisabled('#enter'));
  await page.fill('#token', rig.TOKEN);
  await page.click('#enter');
  await page.waitForSelector('.switch');
  assert.deepEqual(page.faults, []);
});

underEach('when others have spent the guesses, the form stays and so does a reader', async (t, start) => {
  const daemon = await start(), reader = await openSignedIn(t, daemon), page = await rig.openPage(t, daemon.url);
  const spend = () => eventually(async () =>
    assert.equal((await fetch(`${daemon.url}api/v1/status`, {headers: {Authorization: 'Bearer wrong'}})).status, 429));
  // A guess is forgiven every few seconds, and either page may come just then.
  await eventually(async () => {
    await spend();
    await signIn(page, 'wrong-token');
    await page.waitForFunction(() => !sessionStorage.length);
    assert.match(await page.textContent('#alerts'), /passed that one over.*too many tries/);
  });
  assert(await page.isVisible('#token'));
  await eventually(async () => {
    await spend();
    assert.match(await reader.textContent('#alerts'), /too many tries.*out of date/);
  });
  await reader.waitForSelector('main:not(.stale)');
});

// An observed job never waits, so under observe this tenant is one that is enforced.
underEach('a waiting job has its reason, and the tenant at its limit is first', async (t, start) => {
  const daemon = await start({'tenant_max_jobs': 4, 'tenant_max_jobs.t11': 1, 'enforce_accounts': 't11'});
  for (let i = 1; i <= 12; i++)
    await daemon.reserve(i, `t${String(i).padStart(2, '0')}`, pair(i));
  const page = await openSignedIn(t, daemon);
  assert(await page.isHidden('#waiting'));
  daemon.wait(13, 't11', pair(0), {user: '<u>will'});
  const [{message}] = await eventually(async () => (await daemon.ask({op: 'jobs'})).waiting ?? assert.fail('none waits'));
  await page.waitForSelector('#waiting tbody');
  assert.deepEqual(await columnsOf(page, 'waiting', 'Place', 'Job', 'Tenant', 'User', 'Why'),
    [['1', '13', 't11', '<u>will', `At a limit on jobs or trees: ${message} (tenant_limit)`]]);
  const tenants = await columnsOf(page, 'tenants', 'Tenant', 'Jobs');
  assert.deepEqual([tenants.length, tenants[0]], [12, ['t11', '1 of 1']]);
  await page.goto(`${daemon.url}#job=13`);
  await page.waitForSelector('#chosen >> text=of t11 is waiting');
  await daemon.release(11);
  await page.waitForSelector('#waiting', {state: 'hidden'});
  assert.match(await page.textContent('#chosen'), /^Job 13 of t11: 2 streaming trees/);
  assert.deepEqual(page.faults, []);
});

underEach('the keyboard keeps its job while others end, and its switches are text', async (t, start) => {
  const daemon = await start();
  for (const [job, hosts] of [[1, 'n[1-2]'], [2, 'n[3-6]'], [3, 'n[7-8]']])
    await daemon.reserve(job, 'a', hosts);
  const page = await openSignedIn(t, daemon);
  const focused = () => page.evaluate(() => document.activeElement.value ?? document.activeElement.id);
  const end = async job => {
    await daemon.release(job);
    await page.waitForSelector(`#jobs button[value="c/${job}"]`, {state: 'detached'});
  };
  for (let presses = 0; await focused() !== 'c/3'; presses++) {
    assert(presses < 10, 'Tab does not lead to the job');
    await page.keyboard.press('Tab');
  }
  await page.keyboard.press('ArrowDown');
  await end(3);
  await page.keyboard.press('Enter');
  assert.match(await page.textContent('#chosen'), /^Job 2 of a\b/);
  const {trees} = (await daemon.ask({op: 'drawing', job: '2'})).drawings[0];
  assert.deepEqual(
    (await columnsOf(page, 'switches', 'Root', 'Switches below it')).map(([root, below]) => [root, below.split(', ').sort()]),
    trees.map(({switches: [root, ...below]}) => [root.name, below.map(node => node.name).sort()]));
  assert.equal(await focused(), 'c/2');
  await end(2);
  assert.equal(await focused(), 'jobs');
  assert.deepEqual(page.faults, []);
});

underEach('an address may name a job without its cluster', async (t, start) => {
  const daemon = await start();
  await daemon.reserve(48214, 'a', 'n[1-4]');
  await daemon.reserve(48216, 'b', 'n[5-6]', '', {alias: '48215_1'});
  const page = await openSignedIn(t, daemon, '#job=48214');
  const opens = async (name, pattern) => {
    await page.goto(`${daemon.url}#job=${name}`);
    await eventually(async () => assert.match(await page.textContent('#chosen'), pattern), 10);
  };
  assert.match(await page.textContent('#chosen'), /^Job 48214 of a\b.* 2 streaming trees over 8 adapters/);
  assert.deepEqual([await page.locator('.cable').count(), await page.textContent('.chosen button')], [4, '48214']);
  await opens('48215_1', /^Job 48215_1 of b\b/);
  await opens('4821', /^Job 4821 holds no trees now/);
  await daemon.reserve(48214, 'd', 'n[7-8]', '', {cluster: 'other'});
  await opens('48214', /^Clusters c, other each have a job 48214/);
  await opens('other/48214', /^Job 48214 of d\b/);
  assert.deepEqual(page.faults, []);
});
