// What the programs write, read by those who are meant to read it.
'use strict';
const assert = require('node:assert/strict');
const path = require('node:path');
const {test} = require('node:test');
const rig = require('./rig');

const SELENE = 'fabrics/selene-compute.ibnetdiscover';
const sharp = (...args) => rig.run('sharp_cmd', args);

async function hostileDaemon(t) {
  const daemon = await rig.startDaemon(t, rig.scratch(t)('fabric', rig.hostileFabric()), {tenant_max_jobs: 1});
  await daemon.reserve(1, rig.HOSTILE, 'n[1-4]');
  await daemon.reserve(2, rig.HOSTILE, 'n[5-6]');
  await daemon.reserve(3, 'größe', 'n[5-6]');
  return daemon;
}

test('promtool finds nothing in /metrics', async t => {
  const daemon = await hostileDaemon(t);
  const text = await (await fetch(`${daemon.url}metrics`, {headers: {Authorization: `Bearer ${rig.TOKEN}`}})).text();
  assert.match(text, /^sharp_am_active_jobs 2$/m);
  rig.run('promtool', ['check', 'metrics'], text);
  assert.throws(() => rig.run('promtool', ['check', 'metrics'], text.replaceAll('\\"', '"')));
});

test('each alert rule fires for its fault, and none without one', () => {
  rig.run('promtool', ['check', 'rules', '--lint-fatal', path.join(__dirname, '../../am/report/alerts.yml')]);
  rig.run('promtool', ['test', 'rules', path.join(__dirname, 'alerts.test.yml')]);
});

test('Chromium and Graphviz read names in a drawing as text', async t => {
  const daemon = await hostileDaemon(t), file = rig.scratch(t);
  const title = `Job 1 of ${rig.HOSTILE.replace('\n', '?')}`;
  const dot = sharp('draw', '1', '--am', daemon.socket, '--format', 'dot');
  for (const picture of [sharp('draw', '1', '--am', daemon.socket), rig.run('dot', ['-Tsvg'], dot)]) {
    const page = await rig.openPage(t, `file://${file('picture.svg', picture)}`);
    const texts = await page.$$eval('text, title', nodes => nodes.map(node => node.textContent));
    assert.equal(await page.locator('parsererror, img, b, i, script').count(), 0);
    for (const text of [title, '<b>&lt;\\leaf1', 'n[3-4]'])
      assert(texts.includes(text), `${text} is not among ${texts}`);
    assert.deepEqual(page.faults, []);
  }
});

test('Graphviz takes a host list longer than its longest string', t => {
  const fabric = rig.scratch(t)('fabric', sharp('generate', 'fat-tree', '--hosts', '2'));
  const hosts = Array(4000).fill('n1,n2').join();
  const dot = sharp('draw', '--topology', fabric, '--hosts', hosts, '--format', 'dot');
  assert(rig.run('dot', ['-Tsvg'], dot).includes(hosts));
});

test('a drawing of three levels keeps its boxes apart', rig.needs(SELENE), async t => {
  const args = ['draw', '--topology', rig.publicFile(SELENE), '--hosts', 'luna-[0001-0030,0142-0150,0300]', '--sharp', 'rails=2'];
  const page = await rig.openPage(t, `file://${rig.scratch(t)('picture.svg', sharp(...args))}`,
    {viewport: {width: 1480, height: 620}});
  const boxes = await page.$$eval('g > rect', nodes => nodes.map(node => node.getBoundingClientRect().toJSON()));
  const bottom = await page.$eval('svg', picture => picture.height.baseVal.value);
  assert(boxes.length > 20);
  boxes.forEach((a, i) => assert(a.bottom < bottom &&
    !boxes.slice(0, i).some(b => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom)));
  await rig.screenshot(page, 'draw');
  rig.run('dot', ['-Tsvg'], sharp(...args, '--format', 'dot'));
});
