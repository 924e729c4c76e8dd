// A sharp_am on loopback, and Chromium, for the tests that tests/long/browser runs.
'use strict';
const assert = require('node:assert/strict');
const {execFileSync, spawn} = require('node:child_process');
const {once} = require('node:events');
const fs = require('node:fs');
const net = require('node:net');
const os = require('node:os');
const path = require('node:path');
const readline = require('node:readline');
const {setTimeout: pause} = require('node:timers/promises');
const {chromium} = require('playwright-core');

const TOKEN = 'reader-token-0123456789';
const HOSTILE = '=1",\\N\\"} 9\n</script></title><img src=x onerror=alert(1)>&amp;\\';

const run = (program, args, input) =>
  execFileSync(program, args, {input, encoding: 'utf8', maxBuffer: 1 << 28, stdio: 'pipe'});
const publicFile = name => path.join(process.env.SHARP_TEST_DATA, name);
const needs = name =>
  ({skip: !(process.env.SHARP_TEST_DATA && fs.existsSync(publicFile(name))) && `no ${name}: set SHARP_TEST_DATA`});

// The last first, so that a program ends before what it uses.
function atEnd(test, step) {
  if (!test.lastSteps) {
    test.lastSteps = [];
    test.after(async () => {
      for (const each of test.lastSteps)
        await each();
    });
  }
  test.lastSteps.unshift(step);
}

function scratch(test) {
  const directory = fs.mkdtempSync(path.join(os.tmpdir(), 'sharp-browser-'));
  atEnd(test, () => fs.rmSync(directory, {recursive: true, maxRetries: 5}));
  return (name, text) => {
    const file = path.join(directory, name);
    if (text !== undefined)
      fs.writeFileSync(file, text, {mode: 0o600});
    return file;
  };
}

// Hosts from n1 on two rails, with markup in the name of every switch and adapter.
const hostileFabric = (hosts = 8) =>
  run('sharp_cmd', ['generate', 'fat-tree', '--hosts', String(hosts), '--rails', '2', '--hosts-per-leaf', '2'])
    .replace(/"(leaf|spine)/g, '"<b>&lt;\\$1').replaceAll(' mlx5_', ' <i>mlx5_');

// Tries until `check` does not throw, and returns what it gives. At the deadline its failure stands.
async function eventually(check, seconds = 30) {
  for (const deadline = Date.now() + 1000 * seconds; ; await pause(50)) {
    try {
      return await check();
    } catch (failure) {
      if (Date.now() > deadline)
        throw failure;
    }
  }
}

// A program that ends with the test at the latest, even if it was stopped.
function launch(test, program, args, stdio = 'inherit') {
  const child = spawn(program, args, {stdio, env: {...process.env, no_proxy: '*'}}), ended = once(child, 'exit');
  child.end = () => (child.kill(), child.kill('SIGCONT'), ended);
  atEnd(test, child.end);
  return child;
}

async function freePort() {
  const server = net.createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const {port} = server.address();
  await once(server.close(), 'close');
  return port;
}

async function ask(socket, request) {
  const link = net.connect(socket);
  await once(link, 'connect');
  link.write(`${JSON.stringify({v: 1, ...request})}\n`);
  for await (const line of readline.createInterface({input: link})) {
    if (!line.includes('"working"')) {
      link.destroy();
      return JSON.parse(line);
    }
  }
  throw new Error('sharp_am hung up');
}

// A call that is left waiting for its answer, as a watcher's or a waiting job's. Returns how to hang up.
function hold(test, socket, request) {
  const link = net.connect(socket).on('error', () => {}).resume(), hangUp = () => link.destroy();
  link.write(`${JSON.stringify({v: 1, ...request})}\n`);
  atEnd(test, hangUp);
  return hangUp;
}

// The stand-in for UFM, which knows that fabric's hosts. Returns the settings that lead to it.
async function startUfm(test, topology) {
  const file = scratch(test), hosts = {}, token = 's3cretT0ken';
  for (const [, host, guid] of fs.readFileSync(topology, 'utf8').matchAll(/^Ca.*# "(n\d+) .*\n\[\d+\]\((\w+)\)/gm))
    (hosts[host] ??= []).push(`0x${guid.padStart(16, '0')}`);
  file('state.json', JSON.stringify({hosts, reservations: {}, pkeys: {}}));
  file('login', `/ufmRestV3 Basic ${token}\n`);
  const {end} = launch(test, 'ufm_standin', [file('.'), '0']);
  const port = await eventually(() => fs.readFileSync(file('port'), 'utf8').match(/\d+/)[0]);
  return {end, settings: {driver: 'ufm', ufm_url: `http://127.0.0.1:${port}`, ufm_token_file: file('token', token)}};
}

async function startEtcd(test) {
  const url = `http://127.0.0.1:${await freePort()}`;
  launch(test, 'etcd', ['--data-dir', scratch(test)('data'), '--listen-client-urls', url,
    '--advertise-client-urls', url, '--listen-peer-urls', 'http://127.0.0.1:0'], 'ignore');
  await eventually(async () => assert((await fetch(`${url}/health`)).ok));
  return {store: 'etcd', etcd_endpoints: url};
}

async function startDaemon(test, topology, settings = {}) {
  let child, stamp = Date.now() * 1000;
  const file = scratch(test), socket = file('am.sock'), port = await freePort();
  const all = {
    topology_file: topology, persistent_dir: file('state'), unix_socket: socket, smx_sock_port: 0,
    slurm_user: process.getuid(), rest_port: port, log_verbosity: 1,
    rest_tokens_file: file('tokens', `read-only ${TOKEN}\nread-only ops:a-password\n`), ...settings,
  };
  const start = async () => {
    child = launch(test, 'sharp_am', ['-O', '/dev/null', ...Object.entries(all).flatMap(([key, value]) =>
      [`--${key}`, String(value)])]);
    await eventually(() => child.exitCode !== null || ask(socket, {op: 'status'}));
    assert.equal(child.exitCode, null, 'sharp_am did not start');
  };
  const about = (op, job, more) => ({op, cluster: 'c', job: String(job), stamp: ++stamp, ...more});
  const asking = (job, account, hosts, words = '', more = {}) =>
    about('reserve', job, {uid: 1000, user: 'ann', account, hosts, words, ...more});
  await start();
  return {
    socket, topology, start, stop: () => child.end(), signal: name => child.kill(name), url: `http://127.0.0.1:${port}/`,
    ask: request => ask(socket, request),
    reserve: (...facts) => ask(socket, asking(...facts)),
    release: (job, cause = 'its epilog ran') => ask(socket, about('release', job, {cause})),
    wait: (job, account, hosts, more) => hold(test, socket, asking(job, account, hosts, 'wait', {wait_ms: 600000, timeout_ms: 600000, ...more})),
    watch: () => hold(test, socket, {op: 'await_lookups', cluster: 'c', wait_ms: 600000}),
  };
}

// page.faults lists script errors, dialogs, breaches of the policy, and requests to anywhere else.
async function openPage(test, url, options = {}) {
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM,
    args: ['--disable-gpu', '--disable-quic', '--disable-background-networking'],
  });
  atEnd(test, () => browser.close());
  const page = await browser.newPage({viewport: {width: 1440, height: 900}, ...options});
  page.faults = [];
  page.on('pageerror', error => page.faults.push(error.message));
  page.on('dialog', dialog => (page.faults.push('a dialog'), dialog.dismiss()));
  page.on('console', line => /Content Security|attribute/.test(line.text()) && page.faults.push(line.text()));
  page.on('request', request => request.url().startsWith(url.split('#')[0]) || page.faults.push(request.url()));
  await page.goto(url);
  return page;
}

async function signIn(page, token = TOKEN) {
  await page.fill('#token', token);
  await page.press('#token', 'Enter');
}

async function openSignedIn(test, daemon, hash = '', options = {}) {
  const page = await openPage(test, daemon.url + hash, options);
  await signIn(page);
  await page.waitForSelector('.switch');
  return page;
}

// Whether anything could only be read by scrolling sideways: the page, or a list in it.
const sidewaysScrollers = page => page.$$eval('html, .scroll',
  nodes => nodes.filter(node => node.scrollWidth > node.clientWidth).map(node => node.id || 'the page'));

const screenshot = (page, name) =>
  page.screenshot({path: path.join(process.env.SHARP_SCREENSHOTS, `${name}.png`), fullPage: !name.startsWith('draw')});
const rowsOf = (page, id) => page.$$eval(`#${id} tbody tr`,
  rows => rows.map(row => [...row.cells].map(cell => cell.textContent)));

// The cells of those columns, by their headings.
const columnsOf = (page, id, ...headings) => page.$$eval(`#${id} tbody tr`, (rows, names) => rows.map(row =>
  names.map(name => [...row.cells].find(cell => cell.dataset.heading === name)?.textContent)), headings);

module.exports = {
  TOKEN, HOSTILE, run, publicFile, needs, scratch, eventually, hostileFabric, startUfm, startEtcd, startDaemon,
  freePort, openPage, signIn, openSignedIn, sidewaysScrollers, screenshot, rowsOf, columnsOf,
};
