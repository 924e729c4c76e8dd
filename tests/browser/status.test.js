'use strict';
const assert = require('node:assert/strict');
const fs = require('node:fs');
const {test} = require('node:test');
const rig = require('./rig');

const {signIn, openSignedIn} = rig;
const SELENE = 'fabrics/selene-compute.ibnetdiscover';
const smallDaemon = (t, settings) => rig.startDaemon(t, rig.scratch(t)('fabric', rig.hostileFabric()), settings);
const count = (page, selector) => page.locator(selector).count();

// Each switch is within the picture, large enough to see, and clear of all others.
async function assertLegible(page) {
  const {frame, boxes} = await page.$eval('#map svg', picture => ({
    frame: picture.getBoundingClientRect().toJSON(),
    boxes: [...picture.querySelectorAll('.switch')].map(node => node.getBoundingClientRect().toJSON()),
  }));
  boxes.forEach((a, i) => {
    assert(a.width >= 12 && a.left >= frame.left && a.right <= frame.right && a.bottom <= frame.bottom);
    assert(!boxes.slice(0, i).some(b => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom));
  });
  assert(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), 'the page is too wide');
}

test('it shows nothing without a known token, and keeps the token out of the address', async t => {
  const daemon = await smallDaemon(t);
  await daemon.reserve(1, 'private-tenant', 'n[1-2]');
  const page = await rig.openPage(t, daemon.url);
  await signIn(page, 'not-a-token-0123456789');
  await page.waitForSelector('text=does not know that token');
  await rig.screenshot(page, 'sign-in');
  assert(!(await page.content()).includes('private-tenant'));
  await signIn(page, 'ops:a-password');
  await page.waitForSelector('#jobs >> text=private-tenant');
  await page.reload();
  await page.waitForSelector('#jobs >> text=private-tenant');
  assert.equal(page.url(), daemon.url);
  await page.click('#sign-out');
  assert(!(await page.content()).includes('private-tenant'));
  assert.equal(await page.evaluate(() => sessionStorage.length + localStorage.length), 0);
  assert.deepEqual(page.faults, []);
});

test('it shows limits, refusals and the chosen trees, and names stay text', async t => {
  const daemon = await smallDaemon(t, {tenant_max_jobs: 1});
  await daemon.reserve('<u>1', rig.HOSTILE, 'n[1-4]');
  await daemon.reserve(2, rig.HOSTILE, 'n[5-6]');
  await daemon.reserve(3, '__proto__', 'n[7-8]', 'llt');
  const page = await openSignedIn(t, daemon);
  await page.focus('#jobs tr:has-text("<u>1") button');
  await page.keyboard.press('Enter');
  const roots = new Set((await daemon.ask({op: 'jobs'})).jobs[0].trees.map(tree => tree.root));
  assert.deepEqual([await count(page, '.cable'), await count(page, '.root')], [4, roots.size]);
  assert.deepEqual((await rig.rowsOf(page, 'tenants')).map(row => row.slice(0, 4)).sort(),
    [[rig.HOSTILE, '1 of 1', '2 (no limit)', '1'], ['__proto__', '1 of 1', '2 (no limit)', '0']]);
  assert.match((await rig.columnsOf(page, 'refusals', 'Why'))[0][0], /^At a limit on jobs or trees: .* \(tenant_limit\)$/s);
  // The fabric's reader takes no such name for an adapter's.
  assert.deepEqual(await page.locator('.rail').allTextContents(), ['hca0', 'hca1']);
  assert.match(await page.locator('.switch title').first().textContent(), /^<b>&lt;\\spine1 /);
  assert.equal(await count(page, 'img, u, body script, #map b, #map i'), 0);
  await page.fill('#filter', 'PROTO');
  assert.deepEqual((await rig.rowsOf(page, 'jobs')).map(row => row[0]), ['3']);
  await assertLegible(page);
  await rig.screenshot(page, 'hostile');
  assert.deepEqual(page.faults, []);
});

test('it follows the daemon, and says when that is gone', async t => {
  const daemon = await smallDaemon(t);
  await daemon.reserve(1, 'a', 'n[1-4]');
  const page = await openSignedIn(t, daemon);
  await page.click('#jobs button');
  await daemon.release(1);
  await page.waitForSelector('text=Job c/1 holds no trees now.');
  assert.equal(await count(page, '.cable, .switch:not(.use-0)'), 0);
  await daemon.stop();
  await page.waitForSelector('text=What is shown is out of date.');
  await daemon.start();
  await page.waitForSelector('main:not(.stale)');
  assert.doesNotMatch(await page.textContent('#alerts'), /out of date/);
  assert.deepEqual(page.faults, []);
});

test('in mode observe it counts what would have happened', async t => {
  const daemon = await smallDaemon(t, {mode: 'observe', tenant_max_jobs: 1});
  for (const job of [1, 2, 3])
    await daemon.reserve(job, 'a', 'n[1-2]');
  const page = await openSignedIn(t, daemon);
  assert.match(await page.textContent('#tiles'), /Granted0since [^,]*, 1\sobservedSeen to be used00 without useRefused0since [^,]*, 2\sobserved/);
  assert.match((await rig.rowsOf(page, 'tenants'))[0][3], /^0, 2\sobserved$/);
  await rig.screenshot(page, 'observe');
});

test('it sets use against grants', async t => {
  const daemon = await smallDaemon(t);
  for (const [i, outcome] of ['used', 'used', 'fell_back', null].entries()) {
    await daemon.reserve(i + 1, 'a', `n[${2 * i + 1}-${2 * i + 2}]`);
    if (outcome)
      await daemon.ask({op: 'used', job: String(i + 1), outcome, message: `<u>${i}`});
  }
  const page = await openSignedIn(t, daemon);
  assert.match(await page.textContent('#use-sums'), /: 4 granted; 2 used, 0 connected only, 1 fell back, 0 did not try, 0 measured as unused\.$/);
  assert.match(await page.textContent('#tiles'), /Seen to be used21 without use/);
  assert.deepEqual(await rig.columnsOf(page, 'uses', 'Job', 'Outcome'),
    [['3', 'fell back <u>2'], ['2', 'used <u>1'], ['1', 'used <u>0']]);
  assert.deepEqual(page.faults, []);
});

test('it shows the account tree, and limits that Slurm sets', async t => {
  const daemon = await smallDaemon(t), page = await openSignedIn(t, daemon);
  assert(await page.isHidden('#accounts'));
  await daemon.ask({op: 'set_accounts', cluster: 'c', accounts: {
    parents: {science: 'root', physics: 'science', '<u>lhc': 'physics', biology: 'science', arts: 'root'},
    limits: {physics: 2},
  }});
  for (const [i, account] of ['<u>lhc', 'physics', 'Biology', 'arts'].entries())
    await daemon.reserve(i + 1, account, `n[${2 * i + 1}-${2 * i + 2}]`);
  await rig.eventually(async () => assert.deepEqual(await rig.rowsOf(page, 'accounts'), [
    ['arts', '1', '2'], ['science', '3', '6'], ['└ Biology', '1', '2'], ['└ physics at its limit', '2', '4'],
    ['\u2003└ <u>lhc', '1', '2'],
  ]));
  assert.deepEqual((await rig.columnsOf(page, 'tenants', 'Tenant', 'Jobs'))[0], ['physics', '2 of 2 (Slurm)']);
  await page.click('#sign-out');
  assert(!(await page.content()).includes('physics'));
  assert.deepEqual(page.faults, []);
});

test('it names the active daemon and the standby, and points to that when the first is gone', async t => {
  const etcd = await rig.startEtcd(t);
  const start = async () => smallDaemon(t, {...etcd, smx_sock_address: '127.0.0.1', smx_sock_port: await rig.freePort()});
  const first = await start();
  await rig.eventually(async () => assert((await first.ask({op: 'status'})).etcd));
  const second = await start(), page = await openSignedIn(t, first);
  const [active, standby] = await rig.eventually(async () => {
    const names = (await first.ask({op: 'status'})).etcd;
    assert.equal(names.standbys.length, 1);
    return [names.active, names.standbys[0]];
  });
  assert.notEqual(active, standby);
  await page.waitForSelector(`#health >> text=${active} is active, and ${standby} stands by`);
  assert((await page.textContent('#about')).startsWith(`${active} (active)`));
  await first.stop();
  await page.waitForSelector(`#alerts >> text=${standby} stood by, and may be active now`);
  await rig.eventually(() => fetch(second.url));
  const next = await openSignedIn(t, second);
  await next.waitForSelector(`#alerts >> text=${standby} is active, and no daemon stands by`);
});

test('it says when UFM does not answer', async t => {
  const topology = rig.scratch(t)('fabric', rig.hostileFabric()), ufm = await rig.startUfm(t, topology);
  const daemon = await rig.startDaemon(t, topology, ufm.settings), page = await openSignedIn(t, daemon);
  await page.waitForSelector(`#health >> text=${ufm.settings.ufm_url} answers`);
  await ufm.end();
  await daemon.reserve(1, 'a', 'n[1-2]');
  await rig.eventually(async () => {
    const {last_error: error} = (await daemon.ask({op: 'status'})).ufm;
    assert((await page.textContent('#alerts')).includes(`ufm: ${error}To mend: check ufm_url`));
  });
});

test('the cables between the top switches of a dragonfly+ are whole', async t => {
  const fabric = rig.run('sharp_cmd', ['generate', 'dragonfly+', '--hosts', '64']);
  const daemon = await rig.startDaemon(t, rig.scratch(t)('fabric', fabric));
  await daemon.reserve(1, 'a', 'n[1-64]');
  const page = await openSignedIn(t, daemon, '#job=1');
  const topsOf = selector => page.$$eval(selector, nodes => nodes.map(node => node.getBBox().y));
  const highest = Math.min(...await topsOf('.cable'));
  assert(highest < Math.min(...await topsOf('.switch')), 'no cable arches over the top row');
  assert(highest >= 1, `a cable reaches up to ${highest}`);
  await rig.screenshot(page, 'dragonfly');
});

for (const name of ['ndr-dgx.ibnetdiscover', 'psmn-x5.ibnetdiscover', 'ufm-lab.ibnetdiscover', 'ibutils-lab.subnet.lst']) {
  test(`every switch of ${name} has its place`, rig.needs(`fabrics/${name}`), async t => {
    const daemon = await rig.startDaemon(t, rig.publicFile(`fabrics/${name}`));
    const page = await openSignedIn(t, daemon);
    assert.equal(await count(page, '.switch'), (await daemon.ask({op: 'fabric'})).switches);
    await assertLegible(page);
    await rig.screenshot(page, name.split('.')[0]);
    assert.deepEqual(page.faults, []);
  });
}

// Made-up jobs on Selene's real cabling. Returns the id of one that needs all three levels.
async function fillSelene(daemon) {
  const jobs = [
    ['language', 1, 60], ['vision', 81, 100], ['vision', 101, 108], ['climate', 109, 116],
    ['climate', 121, 136, 'llt'], ['speech', 141, 156, 'sat,rails=4'], ['speech', 157, 160, 'sat'],
    ['chemistry', 161, 200, 'llt'], ['chemistry', 201, 208, 'llt'], ['chemistry', 209, 216, 'llt'],
    ['vision', 221, 240], ['robotics', 241, 256], ['climate', 341, 350, 'llt'], ['language', 261, 340],
  ];
  const users = ['ann', 'bo', 'chen', 'dara', 'eli'], uses = [
    ['48201', 'used', 'NCCL ran collectives on SHARP'], ['48202', 'used', 'NCCL ran collectives on SHARP'],
    ['48204', 'fell_back', 'NCCL could not load its SHARP plugin'],
  ];
  await daemon.ask({op: 'set_accounts', cluster: 'c', accounts: {parents: {
    ai: 'root', language: 'ai', vision: 'ai', speech: 'ai', robotics: 'ai',
    science: 'root', climate: 'science', chemistry: 'science',
  }}});
  const whole = fs.readFileSync(rig.publicFile(SELENE), 'latin1').match(/(?<=luna-)\d+(?= mlx5_0)/g);
  const numbers = [...new Set(whole)].sort();
  for (const [i, [tenant, first, last, words]] of jobs.entries()) {
    const hosts = numbers.filter(number => number >= first && number <= last);
    await daemon.reserve(48201 + i, tenant, `luna-[${hosts}]`, words, {user: users[i % users.length]});
  }
  for (const [place, reason] of [['CCORE1-021', 'firmware, ticket 4711'], ['luna-0434/mlx5_2', 'flapping']])
    assert((await daemon.ask({op: 'drain', place, reason})).ok, place);
  for (const [job, outcome, message] of uses)
    await daemon.ask({op: 'used', job, outcome, message});
  daemon.watch();
  daemon.wait(48215, 'vision', 'luna-[0365,0368]', {user: 'kim'});
  await rig.eventually(async () => assert((await daemon.ask({op: 'jobs'})).waiting));
  await daemon.release(48212, 'Slurm no longer runs it');
  return '48214';
}

test('Selene is legible and quick', rig.needs(SELENE), async t => {
  const daemon = await rig.startDaemon(t, rig.publicFile(SELENE), {
    'tenant_max_jobs': 4, 'tenant_max_jobs.vision': 2, 'app_resources_default_limit': 32,
  });
  const chosen = await fillSelene(daemon), page = await openSignedIn(t, daemon, '', {viewport: {width: 1280, height: 720}});
  await page.click(`#jobs button:text("${chosen}")`);
  const {trees} = (await daemon.ask({op: 'jobs'})).jobs.find(job => job.job === chosen);
  const links = trees.flatMap(tree => tree.links);
  assert.deepEqual([await count(page, '.switch'), await count(page, '.rail')], [666, 9]);
  assert.deepEqual([await count(page, '.cable'), await count(page, '.root')], [links.length, 8]);
  for (const link of links)
    assert.equal(await count(page, `.use-4[data-guid="${link.child}"]`), 1);
  const times = await page.evaluate(async () => {
    const taken = [];
    while (taken.length < 9) {
      const start = performance.now();
      byId('map').replaceChildren();
      listsDue = 0;
      await refresh();
      while (!byId('map').firstChild)
        await new Promise(done => setTimeout(done));
      await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
      taken.push(Math.round(performance.now() - start));
    }
    return taken.sort((a, b) => a - b);
  });
  t.diagnostic(`fetching and drawing Selene: median ${times[4]} ms, from ${times[0]} to ${times[8]}`);
  assert(times[4] < 2000);
  await assertLegible(page);
  await page.mouse.move(0, 0);
  await rig.screenshot(page, 'status-page-whole');
  // This is the manual's picture.
  await page.evaluate(() => scrollTo(0, 0));
  const jobs = await page.locator('section:has(#jobs)').boundingBox();
  await page.screenshot({path: `${process.env.SHARP_SCREENSHOTS}/status-page.png`, fullPage: true,
    clip: {x: 0, y: 0, width: 1280, height: jobs.y + jobs.height + 10}});
  await page.click('#jobs button[value="c/48213"]');
  await page.screenshot({path: `${process.env.SHARP_SCREENSHOTS}/status-page-chosen.png`});
  await page.emulateMedia({colorScheme: 'dark'});
  await page.setViewportSize({width: 820, height: 900});
  await page.waitForFunction(() => document.querySelector('#map svg').clientWidth < 820);
  await assertLegible(page);
  await rig.screenshot(page, 'status-page-narrow');
  await page.emulateMedia({colorScheme: 'light'});
  await page.setViewportSize({width: 400, height: 800});
  await rig.eventually(async () => assert.deepEqual(await rig.sidewaysScrollers(page), []));
  await rig.screenshot(page, 'status-page-phone');
  assert.deepEqual(page.faults, []);
});
